"""An idle slot makes a fix that Langflow's plugin has asked for."""

import logging
from contextlib import suppress
from uuid import uuid4

from flow_assembler.assembly import Children
from flow_assembler.fixing.flows import fix_with
from flow_assembler.isolation.child_handle import AbandonedError, JobClock
from flow_assembler.model.construction import Construction, Trial
from flow_assembler.model.diagnostics import diagnose
from flow_assembler.model.errors import UnavailableError
from flow_assembler.model.fixes import Fix
from flow_assembler.store import fixes
from flow_assembler.store.keys import split_ref
from tasks.slot import Slot

logger = logging.getLogger(__name__)


def make_fix(slot: Slot, ref: str) -> None:
    settings, run, token, (tenant, _) = slot.settings, slot.connection.run, uuid4().hex, split_ref(ref)

    def construct(trial: Trial) -> dict[str, Construction]:
        slot.note_progress()
        if not run(fixes.hold(settings, ref, token)):
            raise AbandonedError
        return slot.isolator.construct(trial, tenant, JobClock(settings))

    with suppress(UnavailableError, AbandonedError):  # The plugin calls a slot again for as long as someone waits.
        if not (taken := run(fixes.take(settings, ref, token))):
            return
        wish, saved = taken
        policy = settings.model_copy(update={"allow_custom_components": False}) if wish.trusted_only else settings
        children = Children(construct, slot.dry_runner, slot.node_maker)
        try:
            fix = fix_with(policy, children, saved, everything=True, reviewed=wish.reviewed)
        except (UnavailableError, AbandonedError):
            raise
        except Exception as error:
            logger.exception("The fix raised.", extra={"action": "fix_raised", "tenant": tenant})
            message = f"The worker could not make the fix. It raised {type(error).__name__}."
            fix = Fix.failed(diagnose("internal-error", message, "See the worker's log."))
        run(fixes.hand_in(settings, ref, fix))
