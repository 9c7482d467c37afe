"""20,000 no-op tasks, 2 workers, batched: from the first one finished to the last."""

from collections.abc import Iterator

from benchmarks.figures import Figure, ratios
from benchmarks.noop.tasks import LeasedNoOp, TransactionalNoOp
from benchmarks.rig import Rig, require, sql
from task_queue.api import enqueue_many

WORKERS = 2


def through_notify(rig: Rig, kind: type, count: int) -> float:
    rig.empty()
    enqueue_many([kind(number) for number in range(count)])
    with rig.python("manage.py", "run_worker", "--processes", str(WORKERS), "--drain") as workers:
        workers.wait()
    [(done, took)] = sql(
        "SELECT count(*), max(finished_at) - min(finished_at) FROM task_queue_task WHERE state = 'done'"
    )
    require(done == count, f"only {done:,} of {count:,} tasks are done")
    return count / took.total_seconds()


def measure(rig: Rig) -> Iterator[Figure]:
    count = rig.size(20_000)
    leased, transactional = [], []
    peers: dict[str, list[float]] = {"procrastinate": [], "pgqueuer": []}
    for _ in rig.rounds:
        leased.append(through_notify(rig, LeasedNoOp, count))
        transactional.append(through_notify(rig, TransactionalNoOp, count))
        for name in peers if rig.peers else ():
            peers[name].append(count / rig.peer(f"with_{name}", count=count, workers=WORKERS))
    yield Figure("Notify, leased", leased, "/s")
    yield Figure("Notify, transactional", transactional, "/s")
    for name, rates in peers.items():
        yield Figure(name, rates, "/s")
    slower = list(map(min, leased, transactional))
    yield Figure("Notify's slower mode against procrastinate", ratios(slower, peers["procrastinate"]), "x", at_least=5)
