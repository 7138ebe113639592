"""A request body, inflated and parsed within the limits."""

import gzip
import json
import zlib
from io import BytesIO
from itertools import accumulate
from typing import Any

from ingest.refusals import MAX_BODY_BYTES, MAX_DEPTH, Refusal, too_deep, too_large, undecodable

_DEPTH_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[{]}"'))
_SLICE = 1 << 20


def inflate(body: bytes, content_encoding: str) -> bytes:
    encoding = content_encoding.strip().lower()
    try:
        if encoding in ("gzip", "x-gzip"):
            body = gzip.GzipFile(fileobj=BytesIO(body)).read(MAX_BODY_BYTES + 1)
        elif encoding == "deflate":
            inflater = zlib.decompressobj()
            body = inflater.decompress(body, MAX_BODY_BYTES + 1)
            if not inflater.eof and len(body) <= MAX_BODY_BYTES:
                raise EOFError
        elif encoding not in ("", "identity"):
            raise Refusal(415, "unsupported_encoding", "Content-Encoding must be gzip or deflate, or be left out")
    except EOFError:
        raise undecodable(f"the {encoding} stream is truncated") from None
    except (gzip.BadGzipFile, zlib.error):
        raise undecodable(f"the body is not valid {encoding} data") from None
    if len(body) > MAX_BODY_BYTES:
        raise too_large()
    return body


def parse_json(body: bytes) -> dict[str, Any]:
    _check_depth(body)
    try:
        document = json.loads(body)
    except json.JSONDecodeError as error:
        refusal = undecodable(f"invalid JSON: {error.msg.removesuffix(' at')} at column {error.colno}")
        refusal.lines_in = error.lineno - 1
        raise refusal from None
    except UnicodeDecodeError as error:
        raise undecodable(f"invalid JSON: byte {error.start} is not valid {error.encoding}") from None
    except ValueError:
        raise undecodable("invalid JSON: a number has too many digits") from None
    except RecursionError:
        raise too_deep() from None
    if not isinstance(document, dict):
        raise undecodable("the JSON body must be an object")
    return document


def brackets(text: bytes) -> bytes:
    """The brackets of JSON text that lie outside its strings, as signed steps in depth."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    skeleton = unescaped.translate(_DEPTH_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    outside, in_string = [], False
    for start in range(0, len(skeleton), _SLICE):
        parts = skeleton[start : start + _SLICE].split(b'"')
        outside.append(b"".join(parts[in_string::2]))
        in_string ^= len(parts) % 2 == 0
    return b"".join(outside)


def _check_depth(body: bytes) -> None:
    if MAX_DEPTH + 1 in accumulate(memoryview(brackets(body)).cast("b")):
        raise too_deep()
