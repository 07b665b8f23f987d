"""The arguments and options that several commands share."""

import difflib
from collections.abc import Sequence
from typing import Annotated

from typer import Argument, Option

from flow_assembler.model.codes import CODES
from flow_assembler.model.diagnostics import quote
from flow_assembler.model.errors import SettingsError
from flow_assembler.settings import env_name

PATH_HELP = "A flow's JSON file, a folder, a ZIP export, or - for standard input."
Paths = Annotated[list[str], Argument(metavar="PATH", help=PATH_HELP)]
RedisUrl = Annotated[str | None, Option(help=f"Default: {env_name('redis_url')}, or else the private Redis.")]
TenantName = Annotated[str | None, Option(help="Whose cache to use. Default: the tenant named `default`.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object a line, and nothing else, on standard output.")]
Instantiate = Annotated[bool, Option(help="Construct each component, which runs the flow's code.")]
DryRun = Annotated[bool, Option(help="Run each flow in the sandbox, with stand-ins for the world.")]
Cache = Annotated[bool, Option(help="Keep verdicts on disk, and use those of unchanged flows.")]
Untrusted = Annotated[
    bool, Option("--untrusted", help="Run the flows' code only in the sandbox, whatever the settings say.")
]
Exclude = Annotated[
    list[str] | None, Option(metavar="GLOB", help="Leave out these files, named as in a .gitignore. Repeatable.")
]
Notes = Annotated[bool, Option("--notes", help="Print each note in full. Without it, a flow's notes share one line.")]


def known_codes(codes: Sequence[str], source: str) -> set[str]:
    for code in codes:
        if code not in CODES:
            nearest = difflib.get_close_matches(code, CODES, n=1)
            hint = f"Did you mean {quote(nearest[0])}?" if nearest else "A diagnostic shows its code in brackets."
            raise SettingsError(f"{source}: {quote(code)} is no diagnostic code. {hint}")
    return set(codes)
