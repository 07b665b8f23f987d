"""The release, and the version of what it stores in Redis."""

from typing import Final

__version__ = "0.2.0"

# Raising this makes every cached graph a miss, so it comes with a migration.
FORMAT: Final = 1
