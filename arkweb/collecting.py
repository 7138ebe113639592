"""The garbage collector, set for a process that keeps running."""

import gc

# A round of the fold makes hundreds of thousands of objects and hardly a cycle.
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def settle_in() -> None:
    """Call this once everything is loaded: that lives for good, so the collector need not look at it again."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
