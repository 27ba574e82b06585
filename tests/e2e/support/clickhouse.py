"""Debian's clickhouse-server as two shards on loopback, and a current engine through chdb."""
import base64
import contextlib
import http.client
import secrets
import socket
import subprocess

from .paths import ROOT
from .waiting import wait_for


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0)))
                   for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


class Shard:
    def __init__(self, directory, login, **names):
        self.directory, self.login, self.port = directory, login, names["http_port"]
        directory.mkdir()
        config = (ROOT / "tests/clickhouse/shard.xml").read_text()
        for name, value in {"directory": directory, "password": login.split(":")[1],
                            **names}.items():
            config = config.replace(f"@{name}@", str(value))
        (directory / "config.xml").write_text(config)

    def start(self):
        self.process = subprocess.Popen(
            ["/usr/sbin/clickhouse-server", f"--config-file={self.directory}/config.xml"],
            cwd=self.directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(self._answers)

    def _answers(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()
        with contextlib.suppress(OSError):
            return self.sql("SELECT 1")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def sql(self, statement):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            login = base64.b64encode(self.login.encode()).decode()
            connection.request("POST", "/?insert_distributed_sync=1", statement.encode(),
                               {"Authorization": f"Basic {login}"})
            response = connection.getresponse()
            text = response.read().decode()
            assert response.status == 200, text
            return text


class Cluster:
    """`settings` point a daemon at it, and `creation` are the options that make its schema."""
    creation = ["--name", "profiles"]

    def __init__(self, directory):
        login, ports = f"default:{secrets.token_hex(8)}", free_ports(4)
        (directory / "login").write_text(login + "\n")
        self.shards = [
            Shard(directory / f"shard{n}", login, http_port=ports[n], tcp_port=ports[2 + n],
                  first_port=ports[2], second_port=ports[3]) for n in range(2)]
        self.settings = {"clickhouse": ",".join(f"http://127.0.0.1:{port}" for port in ports[:2]),
                         "clickhouse_credentials_file": directory / "login"}

    def __enter__(self):
        for shard in self.shards:
            shard.start()
        return self

    def __exit__(self, *_):
        for shard in self.shards:
            shard.kill()


class Engine:
    creation = []

    def __init__(self, directory, certificate, key):
        (directory / "engine").mkdir()
        (directory / "engine/login").write_text("reader:pass word\n")
        self.process = subprocess.Popen(
            ["node", ROOT / "tests/clickhouse/engine.mjs", directory / "engine", certificate, key,
             "reader:pass word"],
            stdout=subprocess.PIPE)
        self.settings = {"clickhouse": f"https://127.0.0.1:{int(self.process.stdout.readline())}",
                         "clickhouse_credentials_file": directory / "engine/login",
                         "clickhouse_ca_file": certificate}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()


def cluster_state(collector):
    return collector.json("status")["clickhouse"]


def push(*collectors):
    """Waits until the cluster has all that these collectors have."""
    for collector in collectors:
        wait_for(lambda: not collector.json("status")["stored"]["pending_addresses"])
        wait_for(lambda: not cluster_state(collector)["waiting_rows"])


def collector_over(fleet, store, **settings):
    collector = fleet.collector(**{**store.settings, "clickhouse_interval": "100ms", **settings})
    collector.ctl("cluster", "create", *store.creation)
    return collector
