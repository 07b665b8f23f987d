"""Measures flow-assembler on real processes. The exit status is 1 if a goal is missed."""

import argparse
import os
import platform
import sys
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    chaos,
    checking,
    failover,
    fairness,
    fixes,
    growth,
    inventory,
    langflow,
    load,
    memory,
    ratios,
    reconciling,
    sandbox,
    spreading,
    starting,
    verdicts,
)
from benchmarks.chart import bar_chart
from benchmarks.measuring import Report

USUAL = [
    ratios.starters,
    ratios.large,
    growth.growth,
    spreading.spreading,
    load.priority,
    fairness.fairness,
    load.throughput,
    load.storage,
    memory.memory,
]
USUAL += [starting.cold, starting.tenants, starting.command, inventory.inventory, checking.checking]
USUAL += [langflow.langflow, reconciling.reconciling, sandbox.sandbox]
PARTS = {
    part.__name__: part
    for part in (*USUAL, chaos.chaos, failover.failover, growth.soak, verdicts.verdicts, fixes.fixes)
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default those up to sandbox")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="draw the speed-ups into this file")
    options = parser.parse_args()
    if unknown := set(options.parts) - PARTS.keys():
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    os.environ |= {"DO_NOT_TRACK": "true", "LANGFLOW_LOG_LEVEL": "CRITICAL"}

    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, lfx {version('lfx')}")
    report = Report()
    for part in [PARTS[name] for name in options.parts] or USUAL:
        print(f"\n{part.__doc__}", flush=True)
        part(report)
    if options.chart and report.speedups:
        options.chart.write_text(bar_chart(report.speedups))
    return bool(report.missed)


sys.exit(main())
