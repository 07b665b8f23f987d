"""A scheduler in a consumer group: it runs each run request, answers its caller, and prints each failure.

    python examples/scheduler.py [--idle-exit SECONDS]

It finds Redis through FLOW_ASSEMBLER_REDIS_URL. Start several, and they share the events.
"""

import argparse

from running import RUN_SECONDS, handle

from flow_assembler import Client


def main(idle_exit: float | None) -> None:
    with Client() as client:
        for event in client.results("example-scheduler", timeout=idle_exit):
            for found in event.diagnostics:
                if found.severity == "error":
                    flow = event.flow_id or event.flow_hash
                    print(f"{event.status} {flow!r}: {found.code}: {found.message!r}", flush=True)
            if event.reason == "run":  # Nobody has asked for a save or a warm-up to be run.
                with event.extending(at_most=RUN_SECONDS):
                    handle(client, event)
            # Last, so that another scheduler takes the event over if this one dies on the way.
            event.ack()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--idle-exit", type=float, metavar="SECONDS", help="stop after this long with no event")
    main(parser.parse_args().idle_exit)
