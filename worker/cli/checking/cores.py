"""Works on many flows at once, and gives the results in the flows' order.

Nearly all the time goes into the children. So each core has a thread that waits for its own, and the threads take
turns for the rest, since neither Python's parser nor our caches may be used by two at once.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

from flow_assembler.assembly import Children
from flow_assembler.flows.files import FlowFile
from flow_assembler.local import LocalChildren
from flow_assembler.settings import MIB

T = TypeVar("T")

_MOST_THREADS = 16  # More would only wait for their turn.
_MOST_AHEAD, _MOST_BYTES_AHEAD = 64, 128 * MIB
_MANY_FLOWS = 6  # For fewer, it does not pay to import ahead what most flows do.


def on_every_core(
    work: Callable[[FlowFile, Children], T], files: Iterator[FlowFile], local: LocalChildren
) -> Generator[tuple[FlowFile, T], None, None]:
    turn, idle, first = threading.Lock(), list[Children](), list(islice(files, _MANY_FLOWS))
    has_ended_one = threading.Event()  # Before any child has started, that means that verdicts are remembered.

    def out_of_turn(ask: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def wait_for_the_answer(question: Any) -> Any:
            local.start(for_many_flows=len(first) == _MANY_FLOWS and not has_ended_one.is_set())
            turn.release()
            try:
                return ask(question)
            finally:
                turn.acquire()

        return wait_for_the_answer

    def work_on(file: FlowFile) -> tuple[FlowFile, T]:
        with turn:
            children = idle.pop() if idle else Children._make(ask and out_of_turn(ask) for ask in local.for_a_thread())
            try:
                return file, work(file, children)
            finally:
                idle.append(children)
                has_ended_one.set()

    threads = ThreadPoolExecutor(min(_cores(), _MOST_THREADS))
    ahead: deque[tuple[Future[tuple[FlowFile, T]], int]] = deque()
    try:
        for file in chain(first, files):
            ahead.append((threads.submit(work_on, file), len(file.data)))
            while ahead and (
                ahead[0][0].done() or len(ahead) > _MOST_AHEAD or sum(size for _, size in ahead) > _MOST_BYTES_AHEAD
            ):
                yield ahead.popleft()[0].result()
        while ahead:
            yield ahead.popleft()[0].result()
    finally:
        local.abandon()
        threads.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
