"""OTLP's answers, in the encoding of the request."""

import json
from typing import Any

from google.protobuf import json_format
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from ingest.otlp import Signal

JSON = "application/json"
PROTOBUF = "application/x-protobuf"


def success(content_type: str, signal: Signal, rejected: int = 0, message: str = "") -> bytes:
    if not rejected:
        return b"{}" if content_type == JSON else b""
    reply: Any = ExportLogsServiceResponse() if signal is Signal.LOGS else ExportTraceServiceResponse()
    setattr(reply.partial_success, f"rejected_{signal}", rejected)
    reply.partial_success.error_message = message
    return json_format.MessageToJson(reply, indent=None).encode() if content_type == JSON else reply.SerializeToString()


def failure(content_type: str, code: str, message: str) -> bytes:
    if content_type == PROTOBUF:
        return bytes(Status(message=message).SerializeToString())
    # `message` is OTLP's Status; `error` is the shape of ARK's other errors, and clients ignore what they do not know.
    return json.dumps({"message": message, "error": {"code": code, "message": message}}).encode()
