"""The JSON documents of a file: one to a line or pretty-printed, and a very large one in parts."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import ijson

from ingest.bodies import brackets, parse_json
from ingest.refusals import MAX_DEPTH, Refusal, too_deep, undecodable

Document = dict[str, Any]

_WHOLE_UP_TO = 4 * 1024 * 1024
_ITEMS_A_PART = 1000
_REQUEST_START = re.compile(rb'\{\s*"resource_?(?:spans|logs|metrics)"', re.IGNORECASE)
_ITEM = re.compile(r"(\w+)\.item\.(\w+)\.item\.(spans|logRecords|log_records|metrics)\.item")
_RESOURCE = re.compile(r"\w+\.item\.resource")
_SCOPE = re.compile(r"\w+\.item\.\w+\.item\.scope")


def json_documents(stream: IO[bytes]) -> Iterator[tuple[int, Document | Refusal]]:
    """Each with the number of its line. After a bad one, reading goes on with the next."""
    lines = _Lines(stream)
    while lines.skip_blank():
        number, chunks = lines.number, lines.document()
        held, size = [], 0
        try:
            for chunk in chunks:
                held.append(chunk)
                if (size := size + len(chunk)) >= _WHOLE_UP_TO:
                    yield from ((number, part) for part in _parts(chain(held, chunks)))
                    break
            else:
                yield number, parse_json(b"".join(held).rstrip())
        except Refusal as refusal:
            yield number + refusal.lines_in, refusal
        for _ in chunks:
            pass


class _Lines:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._next = stream.readline(_WHOLE_UP_TO).removeprefix(codecs.BOM_UTF8)
        self.number = 1
        if b"\0" in self._next[:4]:
            raise undecodable("this is neither OTLP protobuf nor JSON in UTF-8; if it is UTF-16, save it as UTF-8")

    def _take(self) -> bytes:
        line, self._next = self._next, self._stream.readline(_WHOLE_UP_TO).removeprefix(codecs.BOM_UTF8)
        self.number += line.endswith(b"\n")
        return line

    def skip_blank(self) -> bool:
        while self._next and not self._next.strip():
            self._take()
        return bool(self._next)

    def document(self) -> Iterator[bytes]:
        """Lines until the brackets close. One that is cut short ends where the next request begins."""
        line = self._take()
        yield line
        if not line.endswith(b"\n"):
            while self._next and not line.endswith(b"\n"):
                yield (line := self._take())
            return
        depth = _depth_change(line) if line.lstrip().startswith((b"{", b"[")) else 0
        # A line that holds a whole request's keys is a line of JSON lines, whatever its brackets say.
        is_one_line = (
            _REQUEST_START.match(line) and len(line.strip()) > 64 and not line.rstrip().endswith((b"{", b"[", b","))
        )
        while depth > 0 and not is_one_line and self._next and not _REQUEST_START.match(self._next):
            line = self._take()
            while self._next and not line.endswith(b"\n"):
                line += self._take()
            depth += _depth_change(line)
            yield line


def _depth_change(line: bytes) -> int:
    steps = brackets(line)
    return 2 * steps.count(1) - len(steps)


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _parts(chunks: Iterator[bytes]) -> Iterator[Document]:
    """A request too large to hold, as smaller ones. Items wait only while their resource or scope is still to come."""
    resource: Any = None
    groups: list[Document] = []
    layout: tuple[str, ...] = ()

    def part() -> Document:
        return {
            layout[0]: [
                {"resource": resource, layout[1]: [{**group, layout[2]: group.pop("items")} for group in groups]}
            ]
        }

    try:
        events = ijson.parse(io.BufferedReader(_ChunkReader(chunks)), use_float=True)
        for prefix, event, _ in events:
            level = prefix.count(".")
            if event == "start_map" and level == 3 and prefix.endswith(".item"):
                groups.append({"items": []})
            elif event == "start_map" and _RESOURCE.fullmatch(prefix):
                resource = _build(events, level)
            elif event == "start_map" and _SCOPE.fullmatch(prefix):
                groups[-1]["scope"] = _build(events, level)
            elif event == "start_map" and (item := _ITEM.fullmatch(prefix)):
                layout = item.groups()
                groups[-1]["items"].append(_build(events, level))
                is_placed = resource is not None and "scope" in groups[-1]
                if is_placed and sum(len(group["items"]) for group in groups) >= _ITEMS_A_PART:
                    yield part()
                    groups = [{**groups[-1], "items": []}]
            elif event == "end_map" and level == 1:
                if layout:
                    yield part()
                resource, groups = None, []
    except (ijson.JSONError, UnicodeError, IndexError):
        raise undecodable(
            "invalid or truncated JSON in a large document; what came before the fault is loaded"
        ) from None
    if not layout:
        raise undecodable("this is not OTLP: it has no spans, log records or metrics")


def _build(events: Iterator[tuple[str, str, Any]], level: int) -> Any:
    builder = ijson.ObjectBuilder()
    builder.event("start_map", None)
    depth = 1
    for _, event, value in events:
        builder.event(event, value)
        depth += event.startswith("start_") - event.startswith("end_")
        if depth == 0:
            break
        if level + 1 + depth > MAX_DEPTH:
            raise too_deep()
    return builder.value
