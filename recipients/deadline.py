"""A requests adapter whose time-out covers the whole reply.

requests applies its time-out to each read, so a server that drips bytes can hold a caller for ever.
"""

import http.client
import io
import socket
import time
from typing import Any

from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection


class _DeadlineReader(io.RawIOBase):
    def __init__(self, sock: socket.socket, seconds: float) -> None:
        self._socket = sock
        self._stream = sock.makefile("rb", buffering=0)
        self._deadline = time.monotonic() + seconds

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        remaining = self._deadline - time.monotonic()
        if remaining <= 0:
            raise TimeoutError("timed out")
        self._socket.settimeout(remaining)
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


class _DeadlineResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        # By now urllib3 has set the socket's time-out to what is left of `Timeout(total=…)`.
        if seconds := sock.gettimeout():
            self.fp.close()
            self.fp = io.BufferedReader(_DeadlineReader(sock, seconds))


class _Connection(HTTPConnection):
    response_class = _DeadlineResponse


class _TlsConnection(HTTPSConnection):
    response_class = _DeadlineResponse


_WITH_DEADLINE: dict[Any, Any] = {HTTPConnection: _Connection, HTTPSConnection: _TlsConnection}


class DeadlineAdapter(HTTPAdapter):
    """Send with `timeout=urllib3.Timeout(total=seconds)`."""

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*args, **kwargs)
        pool.ConnectionCls = _WITH_DEADLINE.get(pool.ConnectionCls, pool.ConnectionCls)
        return pool
