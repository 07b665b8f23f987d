"""Decides which changes of a verdict are told, and when. Only the process that publishes verdicts does this."""

import time
from collections.abc import Callable, Collection, Mapping

from flow_assembler.langflow.alerts.messages import Alert, many, one
from flow_assembler.langflow.mirror import Mirror
from flow_assembler.langflow.verdicts.judge import Judgement
from flow_assembler.langflow.verdicts.verdict import Verdict
from flow_assembler.store.submissions import Told

MANY = 3
# While many flows are changing, the first waits for the last, up to this many times its own wait.
_LONGEST_HOLD = 3


class Watch:
    def __init__(self, mirror: Mirror, send: Callable[[Alert], None]) -> None:
        self._mirror, self._settings, self._run, self._send = mirror, mirror.settings, mirror.run, send
        self._changing: dict[str, tuple[Told, Verdict]] = {}

    def observe(self, judged: Mapping[str, Judgement], asked: Collection[str], *, is_whole: bool) -> None:
        """`asked` also has the flows that are gone."""
        if not self._settings.alert_urls:
            return
        submissions = self._mirror.submissions
        before = self._run(submissions.read_told(list(judged)))
        now = {key: told for key, each in judged.items() if (told := _next(before.get(key), each))}
        gone = [key for key in asked if key not in judged]
        self._run(submissions.write_told({key: told for key, told in now.items() if told != before.get(key)}, gone))
        kept = () if is_whole else self._changing.keys() - {*asked, *judged}
        changing = {key: (told, judged[key].verdict) for key, told in now.items() if told.differs_since is not None}
        self._changing = {key: self._changing[key] for key in kept} | changing

    def tell_what_is_due(self) -> None:
        wait, now = self._settings.alert_after_seconds, time.time()
        ages = {key: now - (told.differs_since or now) for key, (told, _) in self._changing.items()}
        due = [self._changing[key] for key, age in ages.items() if age >= wait]
        is_held = len(ages) >= MANY and len(due) < len(ages) and max(ages.values()) < _LONGEST_HOLD * wait
        if not due or is_held:
            return
        # Written first, so that no other process tells it again.
        told = {verdict.flow_id: Told(is_broken=not was.is_broken) for was, verdict in due}
        self._run(self._mirror.submissions.write_told(told, []))
        self._changing = {key: each for key, each in self._changing.items() if key not in told}
        broke, recovered = ([each for was, each in due if was.is_broken is state] for state in (False, True))
        alerts = [many(broke, recovered, self._settings)] if len(due) >= MANY else []
        for alert in alerts or [one(each, self._settings, is_broken=not was.is_broken) for was, each in due]:
            self._send(alert)


def _next(told: Told | None, judgement: Judgement) -> Told | None:
    """None for a flow that has never worked."""
    verdict = judgement.verdict
    is_emptied = verdict.condition == "empty"
    if not is_emptied and verdict.status in (None, "failed"):
        return told
    is_broken = is_emptied or not verdict.runnable
    # The revision that worked may have come and gone between two looks.
    told = told or (Told() if not is_broken or judgement.has_just_broken else None)
    if told is None or is_broken == told.is_broken:
        return told and Told(is_broken=is_broken)
    return Told(is_broken=told.is_broken, differs_since=told.differs_since or time.time())
