"""Latency as a mergeable log-scale histogram: microseconds, rounded by at most 1.25%, to counts."""

from collections.abc import Mapping
from math import ceil

Histogram = dict[int, int]


def _rounded(leading: int) -> int:
    """Steps of 2, 5 and 10 in each decade keep round durations exact."""
    step = 1 if leading < 100 else 2 if leading < 200 else 5 if leading < 500 else 10
    return (leading + step // 2) // step * step


_LEADING = [_rounded(leading) for leading in range(1000)]


def bucket_of(nanos: int) -> int:
    leading, scale = nanos // 1000, 1
    while leading >= 1000:
        leading //= 10
        scale *= 10
    return _LEADING[leading] * scale


def add_to(total: Histogram, part: Mapping[int, int]) -> None:
    for bucket, count in part.items():
        total[bucket] = total.get(bucket, 0) + count


def quantile_ms(histogram: Mapping[int, int], quantile: float) -> float | None:
    """The smallest duration that this share of the calls did not exceed."""
    rank = ceil(quantile * sum(histogram.values()))
    if rank <= 0:
        return None
    for bucket in sorted(histogram):
        rank -= histogram[bucket]
        if rank <= 0:
            return bucket / 1000
    return None
