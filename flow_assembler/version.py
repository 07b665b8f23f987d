"""The release, and the version of what it stores in Redis."""

from typing import Final

__version__ = "0.2.0"

# Raising this comes with a migration, in store/migration.py. A graph's own `format` is another number.
FORMAT: Final = 2
