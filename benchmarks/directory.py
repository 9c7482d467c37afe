"""The example Auth API in a process of its own, with users that cost little to generate."""

import json
import multiprocessing
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks import message
from examples.auth_api import AuthApi, GeneratedUsers, Query, Server, number_parameter

TOKEN = "only-for-benchmarks"


class QuickAuthApi(AuthApi):
    def __init__(self, count: int) -> None:
        super().__init__(GeneratedUsers(count), TOKEN)
        self.count = count

    def ids(self, query: Query) -> dict[str, Any]:
        start = number_parameter(query, "cursor", default=0)
        end = min(start + number_parameter(query, "limit", default=self.page_size), self.count)
        user_ids = [message.user_id(number) for number in range(start + 1, end + 1)]
        return {"user_ids": user_ids, "next_cursor": str(end) if end < self.count else None}

    def profiles(self, body: bytes) -> dict[str, Any]:
        return {"users": [message.profile(user_id) for user_id in json.loads(body)["user_ids"]]}


@contextmanager
def auth_api(count: int) -> Iterator[dict[str, str]]:
    """Yields the settings that point Notify at it."""
    with Server(0, QuickAuthApi(count)) as server:
        process = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
        process.start()
        try:
            yield {"AUTH_API_URL": f"http://127.0.0.1:{server.server_port}", "AUTH_API_TOKEN": TOKEN}
        finally:
            process.kill()
            process.join()
