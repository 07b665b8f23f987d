"""`status`: what an operator asks first."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from rich.filesize import decimal

from flow_assembler.model.errors import RedisRefusedError
from flow_assembler.settings import Settings, load_settings
from flow_assembler.store import setups
from flow_assembler.store.cache import pointers
from flow_assembler.store.redis import address
from flow_assembler.store.status import Activity, Server, read_activity, read_cache, read_server
from worker.cli.connection import connected
from worker.cli.options import AsJson, RedisUrl
from worker.cli.output import terminal
from worker.cli.output.terminal import count, print_line


def status(redis_url: RedisUrl = None, as_json: AsJson = False) -> None:
    """Show the workers, the queues, the consumers' lag and what holds Redis's memory."""
    settings = load_settings(redis_url=redis_url)
    server = None
    with connected(settings) as connection:
        now, cache = connection.run(read_activity(settings)), connection.run(read_cache(settings))
        flows = connection.run(pointers.count(settings))
        differences = connection.run(setups.compare(settings, now.live_environments))
        with suppress(RedisRefusedError):
            server = connection.run(read_server())
    warnings = [*(server.warnings if server else ["INFO is forbidden, so Redis's settings are unchecked."])]
    warnings += [*_warnings(now, settings), *now.memory.warnings, *setups.in_words(differences)]
    if flows.stale and now.workers:
        warnings.append(
            f"The verdict on {count(flows.stale, 'flow')} is stale: no live worker has the packages and policy that "
            "gave it. `flows --all-tenants --stale` lists them, and `warm` renews them."
        )
    if as_json:
        more = {"cache": cache, "flows": flows, "redis": server, "differences": differences, "warnings": warnings}
        terminal.print_json(vars(now) | more)
        return
    print_line(("Redis  ", "bold"), address.describe(settings), f"  {_facts(server)}" if server else "")
    held = [count(cache.flows, "flow"), count(cache.pointers, "pointer"), count(cache.tenants, "tenant")]
    print_line(("Cache  ", "bold"), f"{', '.join(held)}, {decimal(cache.bytes)}")
    verdicts = ", ".join(f"{number:,} {kind.replace('_', ' ')}" for kind, number in vars(flows).items())
    print_line(("Flows  ", "bold"), verdicts)
    print_line(("Jobs   ", "bold"), f"{now.jobs_in_progress:,} in progress, {count(now.dead_letters, 'dead letter')}")
    evicted = (
        f"; {count(now.memory.graphs_evicted, 'latest graph')} evicted so far" if now.memory.graphs_evicted else ""
    )
    print_line(("Kept   ", "bold"), _sizes(now.memory.held) + evicted)
    print_line(("Keys   ", "bold"), _sizes(cache.bytes_by_kind))
    print_line(("Most   ", "bold"), _sizes({repr(name): size for name, size in cache.largest_tenants.items()}))
    _print_tables(now)
    for warning in warnings:
        print_line(("warning", "bold yellow"), f": {warning}")


def _sizes(sizes: Mapping[str, int]) -> str:
    largest_first = sorted(sizes.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} {decimal(size)}" for name, size in largest_first if size) or "nothing"


def _facts(server: Server) -> str:
    memory = decimal(server.used_bytes) + (f" of {decimal(server.max_bytes)}" if server.max_bytes else "")
    return f"version {server.version}, {memory}, {server.eviction_policy}, AOF {'on' if server.has_aof else 'off'}"


def _warnings(now: Activity, settings: Settings) -> Iterator[str]:
    served = {queue for worker in now.workers for queue in worker.queues}
    if not now.workers:
        yield "No worker is running."
    elif unserved := [queue.name for queue in now.queues if queue.name not in served]:
        yield f"No worker serves these queues: {', '.join(unserved)}."
    if len(now.live_environments) > 1:
        yield "Workers differ in packages or policy, so they do not share cache entries."
    if unconfined := sum(worker.runs_custom_code_unconfined for worker in now.workers):
        yield (
            f"The sandbox is off on {count(unconfined, 'worker')}, so a flow's custom code can reach Redis and every "
            "tenant's secrets. Set FLOW_ASSEMBLER_SANDBOX=on."
        )
    if now.dead_letters:
        yield f"{count(now.dead_letters, 'event')} went unacknowledged. See `flow-assembler dead-letters`."
    for stream in now.streams:
        for group in stream.groups:
            if group.backlog >= (limit := now.backlog_limit(stream, settings)):
                yield f"The group {group.name!r} is {limit:,} or more events behind: saves and warm-ups are refused."


def _print_tables(now: Activity) -> None:
    workers = [
        (each.name, "yes" if each.is_ready else "no", each.concurrency, ",".join(each.queues), each.environment)
        for each in now.workers
    ]
    if workers:
        _print_table(["Worker", "Ready", "Slots", "Queues", "Environment"], workers)
    queues = [(each.name, each.depth, f"{each.oldest_seconds:.1f} s" if each.depth else "-") for each in now.queues]
    _print_table(["Queue", "Waiting", "Oldest"], queues)
    rows: list[tuple[object, ...]] = []
    for stream in now.streams:
        groups: list[tuple[object, ...]] = [
            (each.name, each.consumers, each.pending, each.backlog) for each in stream.groups
        ]
        rows += [(stream.name, stream.length, *group) for group in groups or [("-",) * 4]]
    _print_table(["Stream", "Events", "Group", "Consumers", "Unacknowledged", "Lag"], rows)


def _print_table(titles: list[str], rows: Iterable[Sequence[object]]) -> None:
    print_line()
    terminal.print_rows(titles, rows)
