"""What a model call used and cost, as far as a run's budget needs to know."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

LOCAL_PROVIDERS = frozenset({"ollama", "vllm", "llamacpp", "llama.cpp", "lmstudio", "local"})


@dataclass(frozen=True)
class Usage:
    """The input includes cache reads and writes, and the output includes reasoning."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass(frozen=True)
class Price:
    """US dollars per million tokens. A cache rate that is not given is the input rate."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def of(self, usage: Usage) -> Decimal:
        fresh = max(usage.input_tokens - usage.cached_input_tokens - usage.cache_write_tokens, 0)
        parts = [
            (fresh, self.input),
            (usage.output_tokens, self.output),
            (usage.cached_input_tokens, self.input if self.cache_read is None else self.cache_read),
            (usage.cache_write_tokens, self.input if self.cache_write is None else self.cache_write),
        ]
        return sum((tokens * dollars(rate) for tokens, rate in parts), Decimal(0)) / 1_000_000


def dollars(amount: float | Decimal) -> Decimal:
    """Through its text, so that ten calls at $0.10 spend exactly $1."""
    return Decimal(str(amount))


def list_cost(model: str, provider: str | None, usage: Usage) -> Decimal | None:
    """The cost at genai-prices' bundled list price, or None where the model has none."""
    if provider in LOCAL_PROVIDERS:
        return Decimal(0)
    import genai_prices

    cached = usage.cached_input_tokens + usage.cache_write_tokens
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens if cached <= usage.input_tokens else usage.input_tokens + cached,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cached_input_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    for name, provider_id in ((model, provider), (model.rpartition("/")[2], None)):
        try:
            return genai_prices.calc_price(tokens, name, provider_id=provider_id).total_price
        except (LookupError, ValueError):
            continue
    return None


def read_usage(response: Any) -> Usage | None:
    """The usage in a reply of OpenAI, Anthropic, LangChain or pydantic-ai, as an object or as a dict."""
    usage = field(response, "usage_metadata") or field(response, "usage")
    tokens_in = _count(usage, "input_tokens", "prompt_tokens")
    tokens_out = _count(usage, "output_tokens", "completion_tokens")
    if not (tokens_in or tokens_out):
        return None
    # Anthropic alone leaves the cache out of its input count.
    read_apart, written_apart = _count(usage, "cache_read_input_tokens"), _count(usage, "cache_creation_input_tokens")
    read = _count(
        usage,
        "cache_read_tokens",
        "prompt_tokens_details.cached_tokens",
        "input_tokens_details.cached_tokens",
        "input_token_details.cache_read",
    )
    reasoning = _count(
        usage,
        "completion_tokens_details.reasoning_tokens",
        "output_tokens_details.reasoning_tokens",
        "output_token_details.reasoning",
        "details.reasoning_tokens",
    )
    written = _count(usage, "cache_write_tokens", "input_token_details.cache_creation")
    if field(usage, "prompt_tokens") is None:  # a gateway that speaks both formats has added it already
        tokens_in += read_apart + written_apart
    return Usage(tokens_in, tokens_out, read or read_apart, written or written_apart, reasoning)


def field(source: Any, path: str) -> Any:
    for name in path.split("."):
        source = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
    return source


def _count(usage: Any, *paths: str) -> int:
    return next((value for path in paths if isinstance(value := field(usage, path), int) and value > 0), 0)
