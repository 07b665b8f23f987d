"""A flow's revision is its update time, in microseconds."""

from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
_EPOCH = datetime.fromtimestamp(0, UTC)


def revision_at(moment: datetime) -> int:
    # Langflow writes UTC, and SQLite gives it back without a zone.
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)


def moment_of(revision: int) -> datetime:
    return _EPOCH + timedelta(microseconds=revision)


def start_of_second(revision: int) -> int:
    return revision - revision % SECOND


def end_of_second(revision: int) -> int:
    """The API gives whole seconds. Rounded up, they rank no lower than what the plugin sent for the same save."""
    return start_of_second(revision) + SECOND - 1
