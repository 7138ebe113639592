"""A protobuf file as small requests. It may hold one request, several end to end, or each after its length."""

import re
from collections.abc import Iterator
from typing import IO

from ingest.otlp import Signal
from ingest.refusals import MAX_BODY_BYTES, Refusal, undecodable

_ITEMS_A_REQUEST = 1000
# In all three signals, field 1 describes a group and field 2 repeats its members.
_FIRST, _SECOND = 0x0A, 0x12
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_SPAN_IDS = re.compile(rb"\x0a\x10.{16}\x12\x08", re.DOTALL)


def looks_like_protobuf(head: bytes) -> bool:
    return (head[:1] == b"\n" and _BINARY.search(head) is not None) or _has_lengths(head)


def _has_lengths(head: bytes) -> bool:
    """The Collector's file exporter puts four bytes of length before each request."""
    return len(head) > 4 and head[0] < 4 and head[4] == _FIRST


def protobuf_requests(stream: IO[bytes]) -> Iterator[tuple[int, Signal, bytes]]:
    """Each with its place in the file and the signal that it turns out to hold."""
    reader = _Reader(stream)
    if _has_lengths(stream.peek(5)):  # type: ignore[attr-defined]
        while reader.has_more():
            size = int.from_bytes(reader.read(4))
            yield from _resources(reader, reader.position + size)
    else:
        yield from _resources(reader, None)


def _resources(reader: "_Reader", end: int | None) -> Iterator[tuple[int, Signal, bytes]]:
    for _, resource_end in reader.fields(end):
        resource = b""
        for tag, scope_end in reader.fields(resource_end):
            if tag == _FIRST:
                resource = _field(_FIRST, reader.read_to(scope_end))
            elif tag == _SECOND:
                for position, signal, scoped in _scope(reader, scope_end):
                    yield position, signal, _field(_FIRST, resource + _field(_SECOND, scoped))


def _scope(reader: "_Reader", end: int) -> Iterator[tuple[int, Signal, bytes]]:
    scope, position = b"", reader.position
    items: list[bytes] = []

    def part() -> tuple[int, Signal, bytes]:
        return position, _signal_of(items), scope + b"".join(_field(_SECOND, item) for item in items)

    for tag, item_end in reader.fields(end):
        if tag == _FIRST:
            scope = _field(_FIRST, reader.read_to(item_end))
        elif tag == _SECOND:
            items.append(reader.read_to(item_end))
            if len(items) >= _ITEMS_A_REQUEST or reader.position - position > MAX_BODY_BYTES // 8:
                yield part()
                items, position = [], reader.position
    if items:
        yield part()


def _signal_of(items: list[bytes]) -> Signal:
    """A file does not name its signal. A span begins with its ids, a metric with its name, a log record otherwise."""
    if any(_SPAN_IDS.match(item) for item in items):
        return Signal.SPANS
    return Signal.METRICS if items[0].startswith(bytes([_FIRST])) else Signal.LOGS


def _field(tag: int, value: bytes) -> bytes:
    head, size = bytearray([tag]), len(value)
    while size > 0x7F:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes((*head, size)) + value


class _Reader:
    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.position = 0

    def has_more(self) -> bool:
        return bool(self._stream.peek(1))  # type: ignore[attr-defined]

    def read(self, size: int) -> bytes:
        data = self._stream.read(size) if 0 <= size <= MAX_BODY_BYTES else b""
        if len(data) != size:
            raise self._damaged()
        self.position += size
        return data

    def read_to(self, end: int) -> bytes:
        return self.read(end - self.position)

    def fields(self, end: int | None) -> Iterator[tuple[int, int]]:
        """The tag and the end of each field. Above its items, OTLP has only fields that begin with their length."""
        while self.has_more() if end is None else self.position < end:
            tag = self._varint()
            if tag & 7 != 2:
                raise self._damaged()
            size = self._varint()
            field_end = self.position + size
            yield tag, field_end
            self.read_to(field_end)

    def _varint(self) -> int:
        value = 0
        for shift in range(0, 64, 7):
            byte = self.read(1)[0]
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
        raise self._damaged()

    def _damaged(self) -> Refusal:
        return undecodable(f"the protobuf data is truncated or damaged at byte {self.position}")
