"""Hosts as network namespaces, each joined to the test's own by a cable that can be pulled. It needs root."""

import os
import subprocess
import uuid
from contextlib import suppress

import pytest

from tests.support.servers import program


def ip(*arguments):
    subprocess.run([program("ip"), *arguments], check=True, capture_output=True)


class Network:
    """The test's servers listen on `address`, from a range that is set aside for tests and is never routed."""

    def __init__(self, count):
        tag = uuid.uuid4().hex[:6]
        self.subnet = f"198.18.{os.getpid() % 250}"
        self.address = f"{self.subnet}.1"
        self.hosts = [Host(f"notify{tag}{number}", f"{self.subnet}.{number + 2}") for number in range(count)]

    def __enter__(self):
        try:
            for host in self.hosts:
                ip("netns", "add", host.name)
                ip("link", "add", host.name, "type", "veth", "peer", "name", "cable", "netns", host.name)
                ip("address", "add", self.address, "peer", host.address, "dev", host.name)
                ip("-n", host.name, "address", "add", host.address, "peer", self.address, "dev", "cable")
                ip("link", "set", host.name, "up")
                host.plug_in()
        except subprocess.CalledProcessError as error:
            self.__exit__()
            pytest.skip(f"network namespaces cannot be made here: {error.stderr.decode().strip()}")
        return self

    def __exit__(self, *exception):
        for host in self.hosts:
            for kind in ("link", "netns"):
                with suppress(subprocess.CalledProcessError):
                    ip(kind, "delete", host.name)


class Host:
    def __init__(self, name, address):
        self.name, self.address = name, address
        self.shell = [program("ip"), "netns", "exec", name]

    def plug_in(self):
        ip("-n", self.name, "link", "set", "cable", "up")

    def cut_off(self):
        """Packets vanish, and no connection is closed. At the host's end, so that our route to it stays."""
        ip("-n", self.name, "link", "set", "cable", "down")
