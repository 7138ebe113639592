"""Bytes to a batch of content-free spans: the one way in for requests and files alike."""

import time
from collections.abc import Iterable

from django.conf import settings

from ingest.otlp import Signal
from ingest.raw import RawSpan
from ingest.refusals import BadItem
from ingest.strip import Stripper
from reliability.inbox.batch import Batch


def read_items(batch: Batch, items: Iterable[RawSpan | BadItem | None], signal: Signal, service: str = "") -> None:
    stripper = Stripper(now=time.time_ns(), keep_error_text=settings.ARK_KEEP_ERROR_TEXT, service=service)
    strip = stripper.span if signal is Signal.SPANS else stripper.record
    for item in items:
        try:
            if isinstance(item, BadItem):
                raise item
            filed = strip(item) if item else ()
        except BadItem as bad:
            batch.reject(bad.cause, str(bad))
            continue
        if not filed:
            batch.drop(signal.value)
        for trace, span in filed:
            batch.add(trace, span)
