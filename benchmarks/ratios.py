"""Our time beside that of lfx's `Graph.from_payload`: both warm, from bytes, with instantiation."""

import gc
from collections import defaultdict
from functools import cache, partial
from statistics import median

from benchmarks import workloads
from benchmarks.measuring import rig, timed
from benchmarks.workloads import lfx_assembles, renewed
from flow_assembler import assemble, flow_hash, restore

_WARM_UP_ROUNDS = 2
_ROUNDS = 7
_LARGE_ROUNDS = 7


def starters(report):
    """Starter flows, beside lfx"""
    flows = workloads.loadable_starters()
    report.figure("Starter flows that lfx loads here", len(flows))
    with rig() as servers:
        servers.start_worker()
        client = servers.client

        def in_process(payload):
            assert assemble(payload).status == "assembled"

        def through_queue(payload):
            event = servers.assemble(payload, reason="run")
            assert not (event.cached or event.reused or event.dry_run)

        def save(payload):
            event = servers.assemble(payload)
            assert event.dry_run
            assert not (event.cached or event.reused)

        def hit(payload):
            assert client.assemble(payload).cached

        def get_and_restore(hash):
            restore(client.get(hash).graph)

        def warm_copy(template):
            assert all(vertex.custom_component for vertex in template.copy_for_run(user_id=None).vertices)

        for payload in flows.values():
            servers.assemble(payload)
        times = compare(
            flows,
            {
                "in process": (renewed, in_process),
                "queue": (renewed, through_queue),
                "save": (renewed, save),
                "hit": (bytes, hit),
                "restore": (flow_hash, get_and_restore),
                "warm copy": (cache(partial(lfx_assembles, instantiate_components=False)), warm_copy),
            },
        )
    report.speedup("`assemble` in process, all values new", *times["in process"], 9)
    report.speedup("A run request, `submit` to `wait`, all values new", *times["queue"], 6)
    report.speedup("A save, with its dry run", *times["save"], 1)
    report.speedup("`Client.assemble` on a hit", *times["hit"], 66)
    report.speedup("`get` and `restore`", *times["restore"], 8.5)
    ratio, copy_time, _ = times["warm copy"]
    report.figure("  beside it, lfx's copy of a warm graph", f"{ratio:.1f}x ({copy_time:,.1f} ms)")


def large(report):
    """1,000 vertices, beside lfx"""
    base = workloads.chain(1000)
    report.figure("Size of the flow", f"{len(base) / 1e6:.1f} MB")
    lfx_assembles(workloads.chain(10))
    times = defaultdict(list)
    with rig() as servers:
        servers.start_worker()
        servers.assemble(workloads.chain(10))
        for _ in range(_LARGE_ROUNDS):
            payload = renewed(base)
            times["lfx"].append(timed(lfx_assembles, payload)[0])
            gc.collect()  # lfx's garbage is not charged to the next measurement.
            for name, saved, reused in (("new", payload, 0), ("edit", renewed(payload, 1), 999)):
                took, event = timed(servers.assemble, saved)
                assert (event.instantiated, event.reused) == (1000 - reused, reused)
                times[name].append(took)
    theirs, new, edit = (median(times[name]) for name in ("lfx", "new", "edit"))
    report.speedup("1,000 vertices through the queue, all new", theirs / new, new, theirs, 14)
    report.speedup("1,000 vertices, saved again with one edited", theirs / edit, edit, theirs, 35)


def compare(flows, contenders):
    """For each contender: the median of the flows' ratios, its median time, and lfx's.

    A contender is a function that prepares the input, untimed, and one that is timed. All take turns in each
    round, so that a slow spell of the machine falls on all alike.
    """
    contenders = {"lfx": (renewed, lfx_assembles)} | contenders
    samples = {name: defaultdict(list) for name in contenders}
    for _ in range(_WARM_UP_ROUNDS + _ROUNDS):
        for name, (prepare, work) in contenders.items():
            gc.collect()
            for flow_name, payload in flows.items():
                samples[name][flow_name].append(timed(work, prepare(payload))[0])
    medians = {name: [median(each[_WARM_UP_ROUNDS:]) for each in by_flow.values()] for name, by_flow in samples.items()}
    lfx = medians.pop("lfx")
    return {
        name: (median(theirs / own for theirs, own in zip(lfx, ours, strict=True)), median(ours), median(lfx))
        for name, ours in medians.items()
    }
