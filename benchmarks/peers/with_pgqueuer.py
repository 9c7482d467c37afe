"""Runs no-op jobs through pgqueuer, in batches of the same size as Notify's."""

import json
import sys

import asyncpg
import psycopg
import uvloop
from pgqueuer import AsyncpgDriver, Job, Queries, QueueManager
from pgqueuer.types import QueueExecutionMode

from benchmarks.peers.processes import run_in_processes


async def fill(count: int) -> None:
    queries = Queries(AsyncpgDriver(await asyncpg.connect()))
    await queries.install()
    await queries.enqueue(["no_op"] * count, [None] * count, [0] * count)


async def work() -> None:
    manager = QueueManager(Queries(AsyncpgDriver(await asyncpg.connect())))

    @manager.entrypoint("no_op")
    async def no_op(job: Job) -> None:
        pass

    await manager.run(batch_size=100, mode=QueueExecutionMode.drain)


def main(count: int, workers: int) -> float:
    uvloop.install()  # As its own command line does.
    run_in_processes(lambda: fill(count), 1)
    with psycopg.connect(autocommit=True) as connection:
        connection.execute("ANALYZE")
        run_in_processes(work, workers)
        finished = "SELECT count(*), max(created) - min(created) FROM pgqueuer_log WHERE status = 'successful'"
        [(done, took)] = connection.execute(finished)
    if done != count:
        sys.exit(f"pgqueuer finished {done} of {count} jobs")
    return took.total_seconds()


if __name__ == "__main__":
    print(main(**json.loads(sys.argv[1])))
