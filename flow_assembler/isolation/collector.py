"""Python's garbage collector, set for a process of ours that does one job after another.

Left to itself it walks a large flow's objects over and over while they are in use, so that time grows faster than size.
"""

import gc

from flow_assembler.model.base import build_models

_ALLOCATIONS_BETWEEN_YOUNG_RUNS = 20_000
_NEVER = 2**30


def settle() -> None:
    """Keeps the collector off all that exists now, whose pages forked processes then share instead of copying."""
    build_models()
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_YOUNG_RUNS, _NEVER)


def after_job() -> None:
    """Collects the middle generation, which `settle` leaves to this call."""
    gc.collect(1)
