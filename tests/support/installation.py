"""Runs Notify's commands as a user would: real processes, in a NOTIFY_HOME of their own."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import requests

from notify_project.database.cluster import Cluster
from notify_project.processes import is_alive, wait_until
from tests.support.isolation import REPOSITORY

PATIENCE_SECONDS = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def descendants(pid):
    """The command lines of a process's children and their children, by process id."""
    found = {}
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        try:
            found[int(child)] = Path(f"/proc/{child}/cmdline").read_text().replace("\0", " ")
            found |= descendants(child)
        except (FileNotFoundError, ProcessLookupError):
            continue
    return found


class Installation:
    def __init__(self, folder, program=(sys.executable, REPOSITORY / "manage.py")):
        self.folder = folder
        self.program = program
        self.home = folder / "notify home"
        self.cluster = Cluster(self.home / "postgres")
        self.demo_cluster = Cluster(self.home / "demo" / "postgres")
        # No PATH either, as under cron.
        self.env = {"NOTIFY_HOME": str(self.home), "NOTIFY_ENV_FILE": os.devnull}
        self._started = []

    def run(self, *arguments, **env):
        return subprocess.run(
            [*self.program, *arguments],
            env=self.env | env,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def error(self, *arguments, **env):
        """Runs a command that must fail with one line, and returns the line."""
        result = self.run(*arguments, **env)
        assert result.returncode == 1, result.stdout + result.stderr
        assert len(result.stderr.splitlines()) == 1, result.stderr
        return result.stderr

    def up(self, *arguments, **env):
        port = free_port()
        log = self.folder / f"up-{len(self._started)}.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*self.program, "up", "--port", str(port), *arguments],
                env=self.env | env,
                cwd=self.folder,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self._started.append(process)
        up = Up(process, log, f"http://127.0.0.1:{port}")
        wait_until(lambda: "Press Ctrl-C" in up.output or process.poll() is not None, PATIENCE_SECONDS)
        assert f"{up.url}/admin/" in up.output, up.output
        return up

    def close(self):
        for process in self._started:
            process.terminate()
            process.wait(PATIENCE_SECONDS)
        self.cluster.stop(immediate=True)
        self.demo_cluster.stop(immediate=True)


class Up:
    def __init__(self, process, log, url):
        self.process = process
        self.url = url
        self._log = log

    @property
    def output(self):
        return self._log.read_text()

    @property
    def password(self):
        match = re.search(r"^Password: (\S+)$", self.output, re.MULTILINE)
        return match and match[1]

    def child(self, word):
        return next((pid for pid, command in descendants(self.process.pid).items() if word in command), None)

    def log_in(self, password):
        """Returns a browser session that is logged in, and the admin's first page."""
        browser = requests.Session()
        browser.trust_env = False
        url = f"{self.url}/admin/login/?next=/admin/"
        browser.get(url, timeout=30)
        form = {"username": "admin", "password": password, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
        page = browser.post(url, data=form, timeout=30)
        assert (page.status_code, page.url) == (200, f"{self.url}/admin/"), self.output
        return browser, page.text

    def stop(self, number=signal.SIGINT):
        """Signals the process group, as a terminal does, and returns the processes that outlived `up`."""
        family = descendants(self.process.pid)
        os.killpg(self.process.pid, number)
        assert self.process.wait(PATIENCE_SECONDS) == 0, self.output
        return [command for pid, command in family.items() if is_alive(pid)]
