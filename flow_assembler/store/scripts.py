"""The Lua scripts. Each step of a job is one script, so a crash falls before it or after it, never within."""

import hashlib
from importlib.resources import files

from flow_assembler.model.base import to_json
from flow_assembler.settings import Settings
from flow_assembler.store.operations import Command

TASK_NAME = "flow_assembler.assemble"

_FOLDER = files(__package__) / "lua"
_TEXTS: dict[object, bytes] = {}


class Script:
    def __init__(self, name: str, *parts: str, writes: bool = True) -> None:
        """A script that only reads says so, and then runs on a replica too."""
        # A full Redis must still let jobs end. New jobs are stopped by the plain SET of their payload.
        texts = [(_FOLDER / f"{part}.lua").read_text("utf-8") for part in ("common", *parts, name)]
        first_line = "#!lua flags=" + ("allow-oom" if writes else "no-writes")
        self.text = "\n".join([first_line, *texts]).replace("<task name>", TASK_NAME).encode()
        self.sha1 = hashlib.sha1(self.text, usedforsecurity=False).hexdigest()
        _TEXTS[self.sha1] = self.text

    def __call__(self, settings: Settings, *values: str | bytes, **options: object) -> Command:
        """The script sees the options as `opt`, and the values, which may be large, from `ARGV[2]` on."""
        given = {name: value for name, value in options.items() if value is not None}
        # Cluster mode routes a script by the keys that it declares. All of ours share this one's hash tag.
        return (
            "EVALSHA",
            self.sha1,
            1,
            f"{settings.prefix}:state",
            to_json({"prefix": settings.prefix} | given),
            *values,
        )


def with_text(command: Command) -> Command:
    """For a Redis that does not know the script yet. redis-py's `Script` would ask before every transaction."""
    return ("EVAL", _TEXTS[command[1]], *command[2:]) if command[0] == "EVALSHA" else command


_FOR_SUBMIT = ("queues", "ending", "room", "budget", "streams", "pointers", "kept")
_FOR_FLOWS = ("streams", "pointers", "kept", "entries", "flows")

SUBMIT = Script("submit", *_FOR_SUBMIT)
RETRY = Script("submit", *_FOR_SUBMIT, "failures", "retry")
CANCEL = Script("cancel", "queues", "ending", "streams")
TAKE_COUNTS = Script("take_counts")
CLAIM = Script("claim", "queues", "turns")
RENEW = Script("renew")
LEAD = Script("lead")
FINISH = Script("finish", "queues", "room", "failures", *_FOR_FLOWS, "results")
SWEEP = Script("sweep", "queues")
READ_ENTRY = Script("read_entry", "kept")
READ_LATEST = Script("read_latest", "kept")
DROP_FLOW = Script("drop_flow", "queues", "ending", "room", "failures", *_FOR_FLOWS, "drop_jobs")
DROP_ENTRIES = Script("drop_entries", "kept", "entries")
TIDY = Script("tidy", "streams", "stream_bytes", "pointers", "kept", "entries", "flows", "room")
ADOPT = Script("adopt", "pointers", "kept", "entries", "flows")
READ_STANDINGS = Script("read_standings", "pointers", writes=False)
RECONCILE_TURN = Script("reconcile_turn")
HEARTBEAT = Script("heartbeat")
TRIM_STREAMS = Script("trim_streams", "streams")
STATUS = Script("status", "streams", writes=False)
TAKE_OVER = Script("take_over", "streams", "kept", "dead_letters")
EXTEND = Script("extend")
ACKNOWLEDGE = Script("acknowledge", "streams", "kept", "entries", "dead_letters")
COLLECT_DEAD_LETTERS = Script("collect_dead_letters", "streams", "kept", "dead_letters")
REPLAY = Script("replay", "streams", "kept", "dead_letters")
EXISTING = Script("existing", writes=False)
