"""The arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

from flow_assembler.settings import env_name

PATH_HELP = "A flow's JSON file, a folder, a ZIP export, or - for standard input."
Paths = Annotated[list[str], Argument(metavar="PATH", help=PATH_HELP)]
RedisUrl = Annotated[str | None, Option(help=f"Default: {env_name('redis_url')}, or else the private Redis.")]
TenantName = Annotated[str | None, Option(help="Whose cache to use. Default: the tenant named `default`.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object a line, and nothing else, on standard output.")]
Instantiate = Annotated[bool, Option(help="Construct each component, which runs the flow's code.")]
Notes = Annotated[bool, Option("--notes", help="Print each note in full. Without it, a flow's notes share one line.")]
