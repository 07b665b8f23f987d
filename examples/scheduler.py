"""A scheduler in a consumer group: it runs each flow that was assembled, answers its caller, and prints each failure.

    python examples/scheduler.py [--no-saves] [--idle-exit SECONDS]

It runs a flow on every save, past ones too, unless given --no-saves. It never runs a warm-up.
It finds Redis through FLOW_ASSEMBLER_REDIS_URL. Start several, and they share the events.
"""

import argparse

from running import RUN_SECONDS, handle

from flow_assembler import Client


def main(reasons: set[str], idle_exit: float | None) -> None:
    with Client() as client:
        for event in client.results("example-scheduler", timeout=idle_exit):
            for found in event.diagnostics:
                if found.severity == "error":
                    flow = event.flow_id or event.flow_hash
                    print(f"{event.status} {flow!r}: {found.code}: {found.message!r}", flush=True)
            if event.has_request or (event.status == "assembled" and event.reason in reasons):
                with event.extending(at_most=RUN_SECONDS):
                    handle(client, event)
            # Last, so that another scheduler takes the event over if this one dies on the way.
            event.ack()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--no-saves", action="store_true", help="run only jobs submitted with the reason `run`")
    parser.add_argument("--idle-exit", type=float, metavar="SECONDS", help="stop after this long with no event")
    options = parser.parse_args()
    main({"run"} if options.no_saves else {"run", "save"}, options.idle_exit)
