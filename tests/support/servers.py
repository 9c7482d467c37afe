"""Debian's PgBouncer and RabbitMQ, started on loopback for one test."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest
from django.db import connection

from notify_project.database.programs import Account
from notify_project.processes import kill_group
from tests.support.installation import free_port
from tests.support.working import eventually

PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"
RABBITMQ = "/usr/lib/rabbitmq/bin/rabbitmq-server"  # The one on PATH would act on the machine's own broker.


def program(name):
    return shutil.which(name, path=PATH)


def needs(name, package):
    return pytest.mark.skipif(not program(name), reason=f"{Path(name).name} is missing: install the package {package}")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def pgbouncer(pool_size=3):
    """In transaction mode, before the test's database. Yields the DATABASE_URL."""
    database, port, account = connection.settings_dict, free_port(), Account.for_data()
    target = " ".join(
        f"{key}='{database[key.upper()]}'" for key in ("host", "port", "user", "password") if database[key.upper()]
    )
    with tempfile.TemporaryDirectory() as folder:
        account.take(Path(folder))
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n{database['NAME']} = {target}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
            f"unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = {pool_size}\n"
            "server_round_robin = 1\n"
        )
        settings.chmod(0o644)
        other_user = {"user": account.uid, "group": account.gid} if account.uid != os.geteuid() else {}
        with subprocess.Popen([program("pgbouncer"), "--quiet", settings], **other_user) as server:
            try:
                eventually(lambda: is_listening(port))
                yield f"postgres://notify@127.0.0.1:{port}/{quote(database['NAME'])}"
            finally:
                server.kill()


class RabbitMq:
    def __init__(self, folder):
        self._folder, self._port, self._mapper_port = folder, free_port(), free_port()
        self.url = f"amqp://guest:guest@127.0.0.1:{self._port}//"
        self._env = {
            "PATH": PATH,
            "HOME": str(folder),
            "ERL_EPMD_PORT": str(self._mapper_port),
            "RABBITMQ_NODENAME": "notify-tests@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
            "RABBITMQ_NODE_PORT": str(self._port),
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1 +sbwt none -kernel inet_dist_use_interface {127,0,0,1}",
            **{
                f"RABBITMQ_{name}": str(folder / name.lower())
                for name in ("MNESIA_BASE", "LOG_BASE", "CONFIG_FILE", "CONF_ENV_FILE", "ENABLED_PLUGINS_FILE")
            },
        }

    def __enter__(self):
        self._folder.mkdir()
        self._mapper = subprocess.Popen([program("epmd"), "-address", "127.0.0.1", "-port", str(self._mapper_port)])
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()
        self._mapper.send_signal(signal.SIGKILL)
        self._mapper.wait()

    def start(self):
        with (self._folder / "output.log").open("a") as log:
            self._server = subprocess.Popen([RABBITMQ], env=self._env, stdout=log, stderr=log, start_new_session=True)

    def wait_until_up(self):
        eventually(lambda: is_listening(self._port) or self._server.poll() is not None, 120)
        assert self._server.poll() is None, (self._folder / "output.log").read_text()

    def kill(self):
        kill_group(self._server.pid)
        self._server.wait()
        eventually(lambda: not is_listening(self._port))
