"""One request to a sending route and its answer, whichever server layer carries them."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from ingest.bodies import inflate, parse_json
from ingest.evidence import read_event
from ingest.otlp import Signal, from_json, from_protobuf, replies
from ingest.otlp.replies import JSON, PROTOBUF
from ingest.pipeline import read_items
from ingest.refusals import Refusal
from reliability.inbox.batch import Batch

EVIDENCE = "/v1/evidence"
ROUTES: dict[str, Signal | None] = {
    "/": Signal.SPANS,
    "/v1/traces": Signal.SPANS,
    "/v1/events": Signal.SPANS,
    "/v1/logs": Signal.LOGS,
    "/v1/metrics": Signal.METRICS,
    EVIDENCE: None,
}
_PROTOBUF_TYPES = (PROTOBUF, "application/protobuf")


@dataclass(frozen=True)
class Reply:
    status: int
    content_type: str
    body: bytes
    headers: Mapping[str, str] = field(default_factory=dict)


class Exchange:
    def __init__(self, route: str, headers: Mapping[str, str], query: Mapping[str, str]) -> None:
        self._signal = ROUTES[route]
        self._declared = headers.get("content-type", "").partition(";")[0].strip().lower()
        self._type = PROTOBUF if self._declared in _PROTOBUF_TYPES and self._signal else JSON
        self._encoding = headers.get("content-encoding", "")
        self._service = query.get("service", "")
        self._bridged = route in ("/", "/v1/events") and query.get("bridged", "").lower() in ("1", "true")
        self._acknowledgement: dict[str, str] = {}
        self._refusal: Refusal | None = None

    def read(self, project_id: int, body: bytes) -> Batch:
        """The batch to commit. For a body that is refused, it holds only the cause, for the status page."""
        batch = Batch(project_id)
        try:
            if self._bridged:
                batch.drop("bridged_events")
            else:
                self._fill(batch, inflate(body, self._encoding))
        except Refusal as refusal:
            return self.note(project_id, refusal)
        return batch

    def note(self, project_id: int, refusal: Refusal) -> Batch:
        self._refusal = refusal.with_traceback(None)
        batch = Batch(project_id)
        batch.reject(refusal.code, str(refusal))
        return batch

    def _fill(self, batch: Batch, body: bytes) -> None:
        if self._signal is None:
            self._acknowledgement = read_event(batch, body, time.time_ns())
        elif self._type == PROTOBUF:
            read_items(batch, from_protobuf.items(body, self._signal), self._signal, self._service)
        elif self._declared != JSON:
            raise Refusal(415, "unsupported_media_type", f"Content-Type must be {PROTOBUF} or {JSON}")
        elif body:
            read_items(batch, from_json.items(parse_json(body), self._signal), self._signal, self._service)

    def stored(self, batch: Batch) -> Reply:
        """The answer once the batch is committed."""
        if self._refusal:
            return self.refused(self._refusal)
        if self._signal:
            body = replies.success(self._type, self._signal, batch.rejected_count, batch.rejection_summary())
            return Reply(200, self._type, body)
        if batch.rejected_count:
            return self.refused(Refusal(422, "domain_error", batch.rejection_summary()))
        status = "duplicate" if batch.is_repeat else "accepted"
        acknowledgement = {**self._acknowledgement, "status": status, "durability": "committed"}
        return Reply(200 if batch.is_repeat else 201, JSON, json.dumps(acknowledgement).encode())

    def unavailable(self, cause: str) -> Reply:
        if self._refusal:
            return self.refused(self._refusal)
        # OTLP exporters drop a batch on 429; the evidence sink gives up on 503.
        return self.refused(Refusal(503 if self._signal else 429, "unavailable", f"{cause}; send it again"))

    def refused(self, refusal: Refusal) -> Reply:
        headers = {}
        if refusal.status in (429, 503):
            headers["Retry-After"] = "1"
        elif refusal.status == 401:
            headers["WWW-Authenticate"] = "Bearer"
        elif refusal.status == 405:
            headers["Allow"] = "POST"
        return Reply(refusal.status, self._type, replies.failure(self._type, refusal.code, str(refusal)), headers)
