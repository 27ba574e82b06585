"""Debian's clickhouse-server as shards on loopback, and a current engine through chdb."""
import base64
import contextlib
import http.client
import secrets
import socket
import ssl
import subprocess

from .paths import ROOT
from .waiting import wait_for


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(socket.create_server(("127.0.0.1", 0)))
                   for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


class Endpoint:
    """Has `login`, and makes HTTP connections in `connect`."""

    def sql(self, statement):
        with contextlib.closing(self.connect()) as connection:
            login = base64.b64encode(self.login.encode()).decode()
            connection.request("POST", "/?insert_distributed_sync=1", statement.encode(),
                               {"Authorization": f"Basic {login}"})
            response = connection.getresponse()
            text = response.read().decode()
            assert response.status == 200, text
            return text


class Shard(Endpoint):
    def __init__(self, directory, login, port, tcp_port):
        self.directory, self.login, self.port, self.tcp_port = directory, login, port, tcp_port
        self.url, self.password = f"http://127.0.0.1:{port}", login.split(":")[1]
        self.process = None
        directory.mkdir()

    def configure(self, shards):
        """`shards` has a list of servers for each shard. It takes effect at the next start."""
        config = (ROOT / "tests/clickhouse/shard.xml").read_text()
        listed = "".join("<shard>%s</shard>" % "".join(
            f"<replica><host>127.0.0.1</host><port>{server.tcp_port}</port>"
            f"<password>{self.password}</password></replica>" for server in servers
        ) for servers in shards)
        for name, value in {"directory": self.directory, "password": self.password,
                            "http_port": self.port, "tcp_port": self.tcp_port,
                            "shards": listed}.items():
            config = config.replace(f"@{name}@", str(value))
        (self.directory / "config.xml").write_text(config)

    def start(self):
        self.process = subprocess.Popen(
            ["clickhouse-server", f"--config-file={self.directory}/config.xml"],
            cwd=self.directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(self._answers)

    def _answers(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()
        with contextlib.suppress(OSError):
            return self.sql("SELECT 1")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port)


class Cluster:
    """`settings` point a daemon at it, and `creation` are the options that make its schema."""
    creation = ["--name", "profiles"]

    def __init__(self, directory):
        login, ports = f"default:{secrets.token_hex(8)}", free_ports(6)
        (directory / "login").write_text(login + "\n")
        self.servers = [Shard(directory / f"shard{n}", login, ports[n], ports[3 + n])
                        for n in range(3)]
        self.settings = {"clickhouse_credentials_file": directory / "login"}

    def arrange(self, *shards, leaving=()):
        """Restarts it. A shard is a server's number, or a tuple of those for replicas."""
        self.__exit__()
        groups = [[self.servers[n] for n in (each if isinstance(each, tuple) else [each])]
                  for each in shards]
        self.shards = sum(groups, []) + [self.servers[n] for n in leaving]
        self.settings["clickhouse"] = ",".join(server.url for server in self.shards)
        for server in self.shards:
            server.configure(groups)
            server.start()
        return self

    def __enter__(self):
        return self.arrange(0, 1)

    def __exit__(self, *_):
        for server in self.servers:
            server.kill()


class Engine(Endpoint):
    creation, login = [], "reader:pass word"

    def __init__(self, directory, certificate, key):
        (directory / "engine").mkdir()
        (directory / "engine/login").write_text("reader:pass word\n")
        # The engine reads this from its working directory: a cluster whose one shard is itself.
        (directory / "engine/config.xml").write_text(
            "<clickhouse><tcp_port>{0}</tcp_port><remote_servers><profiles><shard><replica>"
            "<host>localhost</host><port>{0}</port></replica></shard></profiles></remote_servers>"
            "</clickhouse>".format(*free_ports(1)))
        self.process = subprocess.Popen(
            ["node", ROOT / "tests/clickhouse/engine.mjs", directory / "engine", certificate, key,
             "reader:pass word"],
            stdout=subprocess.PIPE, cwd=directory / "engine")
        self.port, self.certificate = int(self.process.stdout.readline()), certificate
        self.shards = [self]
        self.settings = {"clickhouse": f"https://127.0.0.1:{self.port}",
                         "clickhouse_credentials_file": directory / "engine/login",
                         "clickhouse_ca_file": certificate}

    def connect(self):
        return http.client.HTTPSConnection(
            "127.0.0.1", self.port, context=ssl.create_default_context(cafile=self.certificate))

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
