"""From just before `enqueue` until the handler starts, on an idle worker: 500 tasks, 20 ms apart."""

import time
from collections.abc import Iterator

from benchmarks.figures import Figure, percentile
from benchmarks.noop.tasks import Stopwatch
from benchmarks.rig import Rig, wait_for
from task_queue.api import enqueue


def delays(rig: Rig, count: int) -> list[float]:
    rig.empty()
    log = rig.folder / "delays"
    log.write_text("")
    with rig.workers(1):
        for _ in range(count):
            time.sleep(0.02)
            enqueue(Stopwatch(time.time(), str(log)))
        wait_for(lambda: len(log.read_text().split()) == count, 60)
    return [1000 * float(line) for line in log.read_text().split()]


def measure(rig: Rig) -> Iterator[Figure]:
    rounds = [delays(rig, rig.size(500)) for _ in rig.rounds]
    yield Figure("Median", [percentile(each, 50) for each in rounds], "ms")
    yield Figure("p99", [percentile(each, 99) for each in rounds], "ms", at_most=30)
