"""The sending routes."""

from concurrent.futures import Future, ThreadPoolExecutor, wait

from django.db import DatabaseError
from django.http import HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.views import APIView

from ingest.exchange import Exchange, Reply
from ingest.otlp.replies import JSON, PROTOBUF
from ingest.refusals import MAX_BODY_BYTES, Refusal
from reliability.inbox.batch import Batch
from reliability.inbox.committer import DATABASE_DOWN, Unavailable, commit
from reliability.projects.keys import Denied, authorize
from reliability.projects.models import Scope

# One body is decoded at a time: that takes several times its size in memory, and threads would share one core anyway.
_decoder = ThreadPoolExecutor(1, "ark-decode")
_MAX_WAIT_FOR_DECODER = 4


def _result(reading: Future[Batch]) -> Batch:
    if not wait([reading], _MAX_WAIT_FOR_DECODER).done and reading.cancel():
        raise Unavailable("ARK is busy with other large requests")
    return reading.result()


class _AnyAccept(BaseContentNegotiation):
    """An answer has its request's encoding, whatever the Accept header says."""

    def select_renderer(self, request: Request, renderers: list, format_suffix: str | None = None) -> tuple:  # type: ignore[override]
        return renderers[0], JSON


class SendingView(APIView):
    # Keys are checked in `post`, since a refusal too has to be in OTLP's form.
    authentication_classes = ()
    permission_classes = ()
    content_negotiation_class = _AnyAccept  # type: ignore[assignment]
    route = "/v1/traces"

    @extend_schema(
        tags=["sending"],
        description="Takes OTLP in JSON or protobuf, plain, gzip or deflate. `/v1/evidence` takes one JSON event.",
        auth=[{"key": []}],  # type: ignore[list-item]
        parameters=[
            OpenApiParameter("service", description="Names a sender that cannot name itself."),
            OpenApiParameter("bridged", description="On `/v1/events`, 1 acknowledges and stores nothing."),
        ],
        request={JSON: OpenApiTypes.OBJECT, PROTOBUF: OpenApiTypes.BINARY},
        responses={
            (200, JSON): OpenApiResponse(OpenApiTypes.OBJECT, "Stored, but for what `partialSuccess` reports."),
            (200, PROTOBUF): OpenApiTypes.BINARY,
            201: OpenApiResponse(OpenApiTypes.OBJECT, "Evidence that was new is stored."),
            "default": OpenApiResponse(description="Refused, with the cause. Send it again after a 429 or a 503."),
        },
    )
    def post(self, request: Request) -> HttpResponse:
        headers = {name.lower(): value for name, value in request.headers.items()}
        reply = self._receive(request, Exchange(self.route, headers, request.query_params.dict()))
        return HttpResponse(reply.body, reply.content_type, reply.status, headers=dict(reply.headers))

    def _receive(self, request: Request, exchange: Exchange) -> Reply:
        try:
            project_id = authorize(request.headers.get("Authorization", ""), Scope.INGEST).project_id
            # Read from the stream: a chunked body has no Content-Length, and DRF takes that for no body.
            reading = _decoder.submit(lambda: exchange.read(project_id, request._request.read(MAX_BODY_BYTES + 1)))
            batch = _result(reading)
            commit(batch)
        except Denied as denied:
            return exchange.refused(Refusal(denied.status, denied.code, str(denied)))
        except Unavailable as unavailable:
            return exchange.unavailable(str(unavailable))
        except DatabaseError:
            return exchange.unavailable(DATABASE_DOWN)
        return exchange.stored(batch)
