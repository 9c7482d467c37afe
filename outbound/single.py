"""One call on a connection of its own, bounded in time and size. It follows no redirect and never tries twice."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import requests
import urllib3

from outbound.adapter import Adapter
from outbound.faults import FAULTS, describe, never_connected
from outbound.replies import Reply
from outbound.urls import is_loopback


class NoWholeReply(Exception):
    """The message quotes neither the address nor a header."""


class NotSent(NoWholeReply):
    pass


class TooLarge(NoWholeReply):
    pass


def call(method: str, url: str, headers: Mapping[str, str], *, timeout: float, limit: int, body: Any = None) -> Reply:
    """The reply, whatever its status. `body` goes as JSON, and `limit` counts the reply's bytes once unpacked."""
    usual = {"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "Notify"}
    try:
        request = requests.Request(method, url, {**usual, **headers}, json=body).prepare()
    except ValueError:
        raise NotSent("the address, or a header, is not valid") from None
    options: Any = requests.Session().merge_environment_settings(url, {}, stream=True, verify=True, cert=None)
    options |= {"timeout": urllib3.Timeout(total=timeout)} | ({"proxies": {}} if is_loopback(url) else {})
    try:
        with closing(Adapter()) as adapter, adapter.send(request, **options) as response:
            received = bytearray()
            for piece in response.iter_content(16384):
                received += piece
                if len(received) > limit:
                    raise TooLarge(f"the reply is over the limit of {limit:,} bytes")
            return Reply(response.status_code, response.headers, bytes(received))
    except FAULTS as error:
        if never_connected(error):
            raise NotSent(f"cannot connect: {describe(error)}") from None
        raise NoWholeReply(describe(error)) from None
