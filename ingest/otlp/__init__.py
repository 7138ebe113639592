"""OTLP's two encodings, both decoded to `RawSpan`."""

from enum import StrEnum


class Signal(StrEnum):
    SPANS = "spans"
    LOGS = "log_records"
    METRICS = "metrics"
