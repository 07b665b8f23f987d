"""Every save leaves an event on a stream and under its job, so these leave out references and minor diagnostics.

The flow's pointer has the whole event. Its entry has both, with which our clients complete what they read.
"""

from contextlib import suppress

from flow_assembler.model.diagnostics import Diagnostic, by_severity
from flow_assembler.model.errors import UnavailableError
from flow_assembler.model.outcomes import Event
from flow_assembler.model.references import References
from flow_assembler.settings import Settings
from flow_assembler.store.cache import frames
from flow_assembler.store.keys import TenantKeys
from flow_assembler.store.redis.operations import Operation, ask

_MOST_BYTES = 1750  # With its key, an outcome then takes 2 KB.
_MOST_NOT_REACHED = 10


def abridge(event: Event) -> Event:
    """The event itself if it is small. A job that has failed has no entry, so its event stays whole too."""
    if len(event.to_json()) <= _MOST_BYTES or event.status == "failed":
        return event
    event = event.model_copy(update={"references": None})
    if (dry_run := event.dry_run) and len(event.to_json()) > _MOST_BYTES:
        shorter = dry_run.model_copy(update={"not_reached": dry_run.not_reached[:_MOST_NOT_REACHED]})
        event = event.model_copy(update={"dry_run": shorter})
    if (excess := len(event.to_json()) - _MOST_BYTES) <= 0:
        return event
    gravest = by_severity(event.diagnostics)
    while excess > 0 and len(gravest) > 1:
        excess -= len(gravest.pop().to_json()) + 1
    return _with(event, gravest)


def pack_rest(event: Event) -> bytes:
    return frames.pack([event.diagnostics, event.references])


def complete(settings: Settings, event: Event) -> Operation[Event]:
    """It stays as it is if its entry has gone, has another verdict by now, or is out of reach: it is still an event."""
    lacks_references = event.uses and not event.references
    if not ((event.diagnostics_omitted or lacks_references) and event.flow_hash):
        return event
    key = TenantKeys(settings.prefix, event.tenant).entry(event.environment, event.flow_hash)
    with suppress(ValueError, TypeError, UnavailableError):
        diagnostics, references = frames.unpack((yield from ask(("HGET", key, "diagnostics"))) or b"")
        whole = _with(event, list(map(Diagnostic.model_validate, diagnostics)))
        whole = whole.model_copy(update={"references": references and References.model_validate(references)})
        if whole.diagnostics_omitted >= 0 and all(each in whole.diagnostics for each in event.diagnostics):
            return whole
    return event


def _with(event: Event, diagnostics: list[Diagnostic]) -> Event:
    omitted = event.diagnostics_omitted + len(event.diagnostics) - len(diagnostics)
    return event.model_copy(update={"diagnostics": diagnostics, "diagnostics_omitted": omitted})
