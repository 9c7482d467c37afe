"""Watches and ends operating-system processes."""

import contextlib
import os
import signal
import time
from collections.abc import Callable, Collection
from pathlib import Path

HAS_PROC = Path("/proc/self/fd").is_dir()


def wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def is_alive(pid: int) -> bool:
    try:
        if HAS_PROC:
            # In a container with no init, a dead orphan stays a zombie for ever, and still accepts signals.
            return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
        os.kill(pid, 0)
    except (FileNotFoundError, ProcessLookupError, PermissionError):
        return False
    return True


def send_signal(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def kill_group(leader: int) -> None:
    # macOS answers "not permitted" for a group that holds only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def end_groups(leaders: Collection[int], seconds: float, alive: Callable[[int], bool] = is_alive) -> None:
    """Asks each group's leader to stop, then kills whatever is left of the groups."""
    try:
        for leader in leaders:
            send_signal(leader, signal.SIGTERM)
        wait_until(lambda: not any(map(alive, leaders)), seconds)
    finally:
        for leader in leaders:
            kill_group(leader)
