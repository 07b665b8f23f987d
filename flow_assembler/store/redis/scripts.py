"""The Lua scripts. Each step of a job is one script, so a crash falls before it or after it, never within."""

import hashlib
import re
from functools import cached_property
from importlib.resources import files

from flow_assembler.model.base import to_json
from flow_assembler.settings import Settings
from flow_assembler.store.redis.operations import Command
from flow_assembler.version import FORMAT

# What `setting` in common.lua knows. Workers publish their values, for the callers that have set none.
SHARED_SETTINGS = (
    *(f"{kind}_ttl_seconds" for kind in ("cache", "draft", "fault", "pointer", "outcome", "request", "retry")),
    *("stream_length", "max_backlog", "max_deliveries", "max_request_bytes"),
)

_FOLDER = files("flow_assembler.store") / "lua"
_TEXTS: dict[object, bytes] = {}


class Script:
    def __init__(self, name: str, flags: str = "allow-oom") -> None:
        """A full Redis must still let jobs end. New jobs are stopped by the plain SET of their payload."""
        self._name, self._flags = name, flags

    @cached_property
    def text(self) -> bytes:
        defaults = ", ".join(f"{name} = {Settings.model_fields[name].default}" for name in SHARED_SETTINGS)
        head = [f"#!lua flags={self._flags}", f"local FORMAT, DEFAULTS = '{FORMAT}', {{{defaults}}}"]
        return "\n".join([*head, *(_with_includes("includes/common") | _with_includes(self._name)).values()]).encode()

    @cached_property
    def sha1(self) -> str:
        sha1 = hashlib.sha1(self.text, usedforsecurity=False).hexdigest()
        _TEXTS[sha1] = self.text
        return sha1

    def __call__(self, settings: Settings, *values: str | bytes, **options: object) -> Command:
        """The script sees the options as `opt`, and the values from `ARGV[2]` on."""
        own = {name: getattr(settings, name) for name in settings.model_fields_set.intersection(SHARED_SETTINGS)}
        given = {name: value for name, value in options.items() if value is not None}
        # Cluster mode routes a script by the keys that it declares. All of ours share this one's hash tag.
        key = f"{settings.prefix}:state"
        return ("EVALSHA", self.sha1, 1, key, to_json({"prefix": settings.prefix} | own | given), *values)


def with_text(command: Command) -> Command:
    """For a Redis that does not know the script yet. redis-py's `Script` would ask before every pipeline."""
    return ("EVAL", _TEXTS[command[1]], *command[2:]) if command[0] == "EVALSHA" else command


def _with_includes(name: str) -> dict[str, str]:
    """The texts by their names, each after those that it includes."""
    text, texts = (_FOLDER / f"{name}.lua").read_text("utf-8"), dict[str, str]()
    for line in re.findall(r"^-- includes: (.*)", text, re.MULTILINE):
        for include in line.split(", "):
            texts |= _with_includes(f"includes/{include}")
    return texts | {name: text}
