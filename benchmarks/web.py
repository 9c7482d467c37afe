"""Notify's web server, in a process of its own."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

import requests

from benchmarks.rig import Rig, wait_for


@contextmanager
def web_server(rig: Rig) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    options = ["--bind", address, "--log-level", "warning", "--no-control-socket"]
    with rig.python("-m", "gunicorn", *options, "notify_project.wsgi"):

        def is_up() -> bool:
            try:
                return requests.get(f"http://{address}/healthz", timeout=30).ok
            except requests.ConnectionError:
                return False

        wait_for(is_up, 60)
        yield f"http://{address}"
