"""Gives a command the option `--env-file`, and reads the environment files before it runs."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from worker import env_files
from worker.cli.output import terminal

_EnvFile = Annotated[
    Path | None,
    Option(metavar="FILE", readable=False, help="Read variables from this file. They override the environment's."),
]
_RUN_CODE = ("check", "assemble", "show", "warm")


def with_env_file(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(*, env_file: Path | None, **options: Any) -> None:
        withheld: list[str] = []
        if found := env_files.langflows_file():
            # It may have come with downloaded flows, if the virtual environment was made in their folder.
            withheld = env_files.load(found, override=False, is_trusted=command.__name__ == "worker")
        if env_file:
            withheld = env_files.load(env_file, override=True, is_trusted=not options.get("untrusted"))
        if withheld and command.__name__ in _RUN_CODE:
            way = "with --untrusted" if options.get("untrusted") else f"from {found} unless --env-file names it"
            terminal.tell(f"What could loosen the sandbox is not read {way}: {', '.join(withheld)}.")
        command(**options)

    signature = inspect.signature(command)
    option = inspect.Parameter("env_file", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_EnvFile)
    vars(run)["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), option])
    run.__annotations__ = command.__annotations__ | {"env_file": _EnvFile}
    return run
