"""A private memprofd, and memprofctl pointed at it."""
import contextlib
import http.client
import json
import os
import signal
import socket
import sqlite3
import subprocess

from . import wire
from .paths import MEMPROFCTL, MEMPROFD
from .programs import SANITIZER_OPTIONS, run
from .waiting import wait_for


class Daemon:
    def __init__(self, directory, *options):
        directory.mkdir()
        self.state_dir = directory / "state"
        self.runtime_dir = directory / "run"
        self.database = self.state_dir / "profiles.db"
        self.log_path = directory / "log"
        self.log_path.touch()
        self.config = directory / "memprofd.conf"
        self.config.touch()
        self.command = [MEMPROFD, "--config", self.config, "--state-dir", self.state_dir,
                        "--runtime-dir", self.runtime_dir, *map(str, options)]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("MEMPROF")}
        inherited.pop("COLUMNS", None)
        self.env = {**inherited, **SANITIZER_OPTIONS, "MEMPROFD_RUNTIME_DIR": str(self.runtime_dir)}
        self.own_env = {}  # for the daemon alone
        self.process = None

    @property
    def log(self):
        return self.log_path.read_text()

    def start(self, env=None, **options):
        starts = self.log.count("ready:")
        env = {**self.env, **self.own_env, **(env or {})}
        with open(self.log_path, "a") as log:
            self.process = subprocess.Popen(self.command, stderr=log, env=env, **options)
        wait_for(lambda: self.log.count("ready:") > starts or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        if process := self.process:
            self.process = None
            process.send_signal(signal.SIGCONT)
            process.terminate()
            assert process.wait(60) == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process = None

    def ctl(self, *arguments, env=None, **options):
        return run(MEMPROFCTL, *arguments, env={**self.env, **(env or {})}, **options)

    def json(self, command, *arguments):
        return json.loads(self.ctl(command, "--json", *arguments).stdout)

    def query(self, *arguments):
        return self.json("query", "--limit", 0, *arguments)

    def counters(self):
        return self.json("status")["counters"]

    def connect(self, name="ingest.sock"):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(60)
        connection.connect(str(self.runtime_dir / name))
        return connection

    def sync(self):
        """Waits until all that anyone has sent is stored."""
        with self.connect() as connection:
            connection.sendall(wire.message(wire.SYNC))
            assert wire.receive(connection) == (wire.SYNCED, b"")

    def http(self, target, method="GET", body=None):
        """Returns the response, with its content as `body`."""
        with contextlib.closing(http.client.HTTPConnection("memprofd")) as connection:
            connection.sock = self.connect("control.sock")
            connection.request(method, target, body)
            response = connection.getresponse()
            response.body = response.read()
            return response

    def sql(self, statement, *parameters):
        with contextlib.closing(sqlite3.connect(f"file:{self.database}?mode=ro", uri=True)) as db:
            return db.execute(statement, parameters).fetchall()

    def edit_database(self, script):
        """Only while the daemon is stopped."""
        with contextlib.closing(sqlite3.connect(self.database)) as db:
            db.executescript(script)


def rows_at(answer, function):
    """The rows whose innermost frame is in this function."""
    return [r for r in answer["rows"] if r["frames"] and r["frames"][0]["function"] == function]


def row_at(answer, function):
    (row,) = rows_at(answer, function)
    return row
