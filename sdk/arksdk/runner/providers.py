"""The model that `agent.yaml` names, as pydantic-ai's."""

import os
from urllib.parse import urlsplit

from pydantic_ai.models import Model

from arksdk.runner.config import ModelConfig
from arksdk.runner.failures import ConfigError
from arksdk.runner.secrets import MissingVariable, Secrets

OLLAMA_URL = "http://localhost:11434"
_ROUTES = ("/chat/completions", "/messages", "/api/chat", "/api/generate")


def connect(config: ModelConfig, secrets: Secrets) -> Model:
    prefix = config.provider.upper()
    key = _setting("api_key", config.api_key, f"{prefix}_API_KEY", secrets)
    secrets.add(key)
    if not key and config.provider != "ollama":
        raise ConfigError(f"model.api_key: missing. Set {prefix}_API_KEY.")
    if not (key.isascii() and key.isprintable()):
        raise ConfigError("model.api_key: has characters that no key has.")
    url = _root(_setting("base_url", config.base_url, f"{prefix}_BASE_URL", secrets), secrets)

    if config.provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        provider = AnthropicProvider(api_key=key, base_url=url.removesuffix("/v1") or None)
        return AnthropicModel(config.name, provider=provider)
    if config.provider == "ollama":
        from pydantic_ai.models.ollama import OllamaModel
        from pydantic_ai.providers.ollama import OllamaProvider

        url = (url or OLLAMA_URL).removesuffix("/v1") + "/v1"
        return OllamaModel(config.name, provider=OllamaProvider(base_url=url, api_key=key or None))
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    url += "/v1" if url and not urlsplit(url).path else ""
    return OpenAIChatModel(config.name, provider=OpenAIProvider(base_url=url or None, api_key=key))


def _setting(field: str, written: str, variable: str, secrets: Secrets) -> str:
    try:
        return (secrets.expand(written) or os.environ.get(variable, "")).strip()
    except MissingVariable as error:
        raise ConfigError(f"model.{field}: {error}.") from None


def _root(url: str, secrets: Secrets) -> str:
    """People paste the address of the route, where the clients want what comes before it."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if url and not valid:
        raise ConfigError("model.base_url: expected an address that starts with http:// or https://.")
    secrets.note_url(url)
    url = url.rstrip("/")
    for route in _ROUTES:
        url = url.removesuffix(route)
    return url
