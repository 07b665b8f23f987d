"""Python's garbage collector, set for a process of ours that does one job after another."""

import gc

# The default of 700 has it walk a large flow's objects over and over while they are being made.
_ALLOCATIONS_BETWEEN_RUNS = 20_000


def settle() -> None:
    """Keeps the collector off all that exists now, whose pages forked processes then share instead of copying."""
    gc.freeze()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_RUNS)
