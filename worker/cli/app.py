"""The commands and their options."""

from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, Exit, Option

from flow_assembler.model.errors import ArgumentError
from flow_assembler.settings import env_name, load_settings
from flow_assembler.version import __version__
from worker.cli.commands import assemble as assembling
from worker.cli.commands import check as checking
from worker.cli.commands import drop as dropping
from worker.cli.commands import results as following
from worker.cli.commands import show as showing
from worker.cli.commands import status as surveying
from worker.cli.commands import warm as warming
from worker.cli.commands import worker as serving

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,  # Its boxes cut long names short.
    pretty_exceptions_enable=False,  # They would print local variables, and with them secrets.
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 all assembled, 1 a flow was rejected or failed, 2 wrong usage, 3 no Redis or no worker.",
)

_PATH_HELP = "A flow's JSON file, a folder, a ZIP export, or - for standard input."
Paths = Annotated[list[str], Argument(metavar="PATH", help=_PATH_HELP)]
RedisUrl = Annotated[str | None, Option(help=f"Default: {env_name('redis_url')}, or else the private Redis.")]
Tenant = Annotated[str | None, Option(help="Whose cache to use. Default: the tenant named `default`.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line, and nothing else, on standard output.")]
Instantiate = Annotated[bool, Option(help="Construct each component, which runs the flow's code.")]


class Format(StrEnum):
    text = "text"
    mermaid = "mermaid"
    dot = "dot"


class Droppable(StrEnum):
    flow = "flow"
    tenant = "tenant"
    group = "group"


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"flow-assembler {__version__}")
        raise Exit


@app.callback()
def _about(
    version: Annotated[bool, Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Turns saved Langflow flows into validated, cached, executable graphs."""


@app.command()
def check(
    paths: Paths,
    instantiate: Instantiate = True,
    strict: Annotated[bool, Option("--strict", help="Turn warnings into errors.")] = False,
    tenant: Annotated[str | None, Option(hidden=True)] = None,  # So that `check` takes what `assemble` takes.
    json: Json = False,
) -> None:
    """Assemble flows here, with no Redis and no cache."""
    raise Exit(checking.check(load_settings(), paths, instantiate=instantiate, strict=strict, as_json=json))


@app.command()
def assemble(paths: Paths, redis_url: RedisUrl = None, tenant: Tenant = None, json: Json = False) -> None:
    """Send flows through the queue, and wait for their outcomes."""
    raise Exit(assembling.assemble(load_settings(redis_url=redis_url), paths, tenant, as_json=json))


@app.command()
def worker(
    redis_url: RedisUrl = None,
    concurrency: Annotated[int | None, Option("--concurrency", "-c", help="Jobs to run at once. Default: 2.")] = None,
    queues: Annotated[str | None, Option("--queues", "-Q", help="Default: run,save,warmup,large.")] = None,
    http_port: Annotated[int | None, Option(help="Serve /metrics, /livez and /readyz on this port.")] = None,
    until_input_ends: Annotated[bool, Option(hidden=True)] = False,
) -> None:
    """Take jobs from Redis until stopped."""
    flags = {"redis_url": redis_url, "concurrency": concurrency, "queues": queues, "http_port": http_port}
    serving.serve(flags, until_input_ends=until_input_ends)


@app.command()
def warm(
    paths: Annotated[list[str] | None, Argument(metavar="PATH", help=_PATH_HELP)] = None,
    langflow_url: Annotated[str | None, Option(help="Read this server's flows. Needs LANGFLOW_API_KEY.")] = None,
    watch: Annotated[bool, Option("--watch", help="Go on, and warm what changes.")] = False,
    interval: Annotated[float, Option(min=0.1, max=86400, help="Seconds between the rounds of --watch.")] = 10,
    redis_url: RedisUrl = None,
    tenant: Tenant = None,
    json: Json = False,
) -> None:
    """Fill the cache from files or from Langflow, behind other work."""
    if bool(paths) == bool(langflow_url):
        raise ArgumentError("Give either PATH or --langflow-url.")
    if langflow_url and tenant is not None:
        raise ArgumentError("--tenant does not go with --langflow-url: each flow's owner is its tenant.")
    if watch and "-" in (paths or ()):
        raise ArgumentError("--watch cannot read standard input again.")
    settings = load_settings(redis_url=redis_url)
    raise Exit(warming.warm(settings, paths or [], langflow_url, tenant, interval if watch else None, as_json=json))


@app.command()
def results(
    follow: Annotated[bool, Option("--follow", "-f", help="Go on printing events as they come.")] = False,
    last: Annotated[int, Option(min=0, max=10**9, help="How many past events to read.")] = 100,
    redis_url: RedisUrl = None,
    tenant: Annotated[str | None, Option(help="Print only this tenant's.")] = None,
    json: Json = False,
) -> None:
    """Print the events on the result streams. Takes nothing from a scheduler."""
    following.results(load_settings(redis_url=redis_url), last, tenant, follow=follow, as_json=json)


@app.command()
def show(
    flow: Annotated[str, Argument(help="A file, a flow hash or a flow id.")],
    format: Annotated[Format, Option(help="Text for the terminal, or a picture's source.")] = Format.text,
    instantiate: Instantiate = False,
    redis_url: RedisUrl = None,
    tenant: Tenant = None,
    json: Json = False,
) -> None:
    """Show one graph: its layers, groups, links and diagnostics."""
    settings = load_settings(redis_url=redis_url)
    raise Exit(showing.show(settings, flow, tenant, "json" if json else format.value, instantiate=instantiate))


@app.command()
def status(redis_url: RedisUrl = None, json: Json = False) -> None:
    """Show the workers, the queues, the consumers' lag and the cache."""
    surveying.status(load_settings(redis_url=redis_url), as_json=json)


@app.command()
def drop(
    kind: Annotated[Droppable, Argument(help="What to drop.")],
    name: Annotated[str, Argument(help="The flow's id or hash, the tenant, or the consumer group.")],
    redis_url: RedisUrl = None,
    tenant: Tenant = None,
) -> None:
    """Remove a cached flow, a tenant or a consumer group."""
    raise Exit(dropping.drop(load_settings(redis_url=redis_url), kind.value, name, tenant))
