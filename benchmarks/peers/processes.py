"""Runs a peer's worker in several processes."""

import asyncio
import multiprocessing
from collections.abc import Callable, Coroutine
from typing import Any


def run_in_processes(work: Callable[[], Coroutine[Any, Any, None]], count: int) -> None:
    processes = [multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(work())) for _ in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
