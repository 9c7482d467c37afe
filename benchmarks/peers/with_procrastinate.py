"""Runs no-op jobs through procrastinate. It has no batches, so each worker runs several jobs at once."""

import json
import sys

import procrastinate
import psycopg

from benchmarks.peers.processes import run_in_processes

CONCURRENCY = 10

app = procrastinate.App(connector=procrastinate.PsycopgConnector())


@app.task(name="no_op")
async def no_op(number: int) -> None:
    pass


async def fill(count: int) -> None:
    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        await no_op.batch_defer_async(*({"number": number} for number in range(count)))


async def work() -> None:
    async with app.open_async():
        await app.run_worker_async(concurrency=CONCURRENCY, wait=False, listen_notify=False)


def main(count: int, workers: int) -> float:
    run_in_processes(lambda: fill(count), 1)
    with psycopg.connect(autocommit=True) as connection:
        connection.execute("ANALYZE")
        run_in_processes(work, workers)
        finished = "SELECT count(*), max(at) - min(at) FROM procrastinate_events WHERE type = 'succeeded'"
        [(done, took)] = connection.execute(finished)
    if done != count:
        sys.exit(f"procrastinate finished {done} of {count} jobs")
    return took.total_seconds()


if __name__ == "__main__":
    print(main(**json.loads(sys.argv[1])))
