"""Messages, providers and a scripted server for the transports' tests."""

import socket
import threading
from contextlib import suppress

from transports.base import Message, Provider
from transports.providers import parse_providers


def message(number: int = 1, **fields) -> Message:
    usual = {"channel": "email", "user_id": str(number), "to": "ann@example.com", "subject": "Hello", "text": "Hi"}
    return Message(delivery_id=number, **{"key": f"key-{number}", **usual, **fields})


def provider(url: str, channel: str = "email") -> Provider:
    [only] = parse_providers(channel, url)
    return only


class Peer:
    """The server's end of one connection."""

    def __init__(self, connection: socket.socket, heard: list[str]):
        self.socket = connection
        self._lines = connection.makefile("rb")
        self._heard = heard

    def say(self, *lines: str) -> None:
        self.socket.sendall("".join(f"{line}\r\n" for line in lines).encode())

    def hear(self) -> str:
        line = self._lines.readline()
        if not line:
            raise ConnectionError
        self._heard.append(line.decode().removesuffix("\r\n"))
        return self._heard[-1]

    def answer(self, *replies: str) -> None:
        """Hear one command for each reply."""
        for reply in replies:
            self.hear()
            self.say(reply)

    def greet(self, *extensions: str) -> None:
        self.say("220 ready")
        self.hear()
        self.say("250-scripted.test", *(f"250-{extension}" for extension in extensions), "250 HELP")

    def hear_body(self) -> None:
        while self.hear() != ".":
            pass

    def take_message(self, reply: str = "250 Taken") -> None:
        self.answer("250 OK", "250 OK", "354 Go on")
        self.hear_body()
        self.say(reply)

    def stay_silent(self) -> None:
        while True:
            self.hear()

    def close(self) -> None:
        self._lines.close()
        self.socket.close()


class ScriptedServer:
    """A loopback server for what aiosmtpd will not do. Each script serves one connection, which then closes."""

    def __init__(self, *scripts):
        self.heard: list[str] = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(10)
        self.url = f"smtp://127.0.0.1:{self._listener.getsockname()[1]}"
        self._thread = threading.Thread(target=self._serve, args=(scripts,), daemon=True)

    def __enter__(self) -> "ScriptedServer":
        self._thread.start()
        return self

    def __exit__(self, *exception) -> None:
        self._thread.join()
        self._listener.close()

    def _serve(self, scripts) -> None:
        for script in scripts:
            connection, _ = self._listener.accept()
            connection.settimeout(10)
            peer = Peer(connection, self.heard)
            with suppress(ConnectionError):
                script(peer)
            peer.close()
