"""YAML text to fields. Values stay the text that was typed, and each field reads its own."""

from pathlib import Path
from typing import Any

import yaml

from arksdk.runner.failures import ConfigError

MOST_BYTES = 1_000_000
MOST_VALUES = 200_000
_ADVICE = {"mapping values": "Put a value that has a colon in quotes", r"'\t'": "Indent with spaces, not tabs"}
_TAG = "tag:yaml.org,2002:"
_GUESSED = {_TAG + kind for kind in ("bool", "int", "float")}
# Inside these, true and 5 are JSON's.
_JSON_FIELDS = (("params", "mapping"), ("body", "mapping"), ("body", "sequence"))


def read_fields(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise ConfigError(f"{path} is over 1 MB.")
        fields = _parse(yaml.reader.Reader(content).buffer.removesuffix("\0"))
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. `arksdk init` writes a starter file.") from None
    except yaml.MarkedYAMLError as error:
        # Not the error's own text, which quotes the line and so perhaps a key.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        advice = next((f". {text}" for sign, text in _ADVICE.items() if sign in str(error.problem)), "")
        raise ConfigError(f"{path}, line {line}: {error.problem}{advice}.") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path} is not text in UTF-8 or UTF-16.") from None
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply.") from None
    if not isinstance(fields, dict):
        raise ConfigError(f"{path}: expected keys such as name, model and tools.")
    return fields


def _parse(text: str) -> Any:
    # A no-break space after a key comes from copying a web page, and PyYAML stumbles over a tab at a line's end.
    text = text.replace(":\xa0", ": ")
    text = "\n".join(line.rstrip(" \t\r") for line in text.split("\n"))
    documents = [node for node in yaml.compose_all(text, yaml.SafeLoader) if node.tag != _TAG + "null"]
    if len(documents) > 1:
        raise _fault(documents[1], "a file holds one agent, and this has more than one document")
    if not documents:
        return None
    _settle_types(documents[0])
    return yaml.SafeLoader("").construct_document(documents[0])


def _settle_types(root: yaml.Node) -> None:
    """Left to YAML, version 1.10 would be 1.1, a header's date a date, and a parameter named `on` true."""
    pending = [(root, False)]
    for _ in range(MOST_VALUES):
        if not pending:
            return
        node, is_json = pending.pop()
        if isinstance(node, yaml.MappingNode):
            _refuse_repeats(node, fold_case=not is_json)
            for key, value in node.value:
                pending += [(key, False), (value, is_json or (key.value.lower(), value.id) in _JSON_FIELDS)]
        elif isinstance(node, yaml.SequenceNode):
            pending += [(item, is_json) for item in node.value]
        elif node.tag == _TAG + "timestamp" or (node.tag in _GUESSED and not is_json):
            node.tag = _TAG + "str"
    raise _fault(root, f"more than {MOST_VALUES:,} values, with aliases written out")


def _refuse_repeats(node: yaml.MappingNode, *, fold_case: bool) -> None:
    """PyYAML would silently keep the last."""
    seen = set()
    for key, _ in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(key, "expected a name. Put a value that starts with { in quotes")
        if (name := key.value.lower() if fold_case else key.value) in seen:
            raise _fault(key, f"{key.value} is given twice")
        seen.add(name)


def _fault(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
