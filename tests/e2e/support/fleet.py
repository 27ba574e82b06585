"""Collectors and hosts on loopback, and an unreliable network between them."""
import contextlib
import random
import re
import select
import socket
import threading

from .programs import run
from .waiting import wait_for

WRITE_TOKEN, READ_TOKEN = "write-3f9a61c07be4", "read-55d2e8a1c9f0"


def certificate(directory, name, subject="IP:127.0.0.1"):
    """Signs itself, and so serves as its own authority. Returns it and its key."""
    paths = directory / f"{name}.pem", directory / f"{name}.key"
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", f"/CN={name}", "-addext", f"subjectAltName={subject}", "-days", 2,
        "-out", paths[0], "-keyout", paths[1])
    return paths


def configure(daemon, **settings):
    """Adds to its configuration file, or changes that. None takes a setting out."""
    daemon.settings = {**getattr(daemon, "settings", {}), **settings}
    daemon.config.write_text("".join(
        f"{key.replace('_', '-')} = {value}\n" for key, value in daemon.settings.items() if value))
    return daemon


class Fleet:
    def __init__(self, directory, new_daemon):
        self.directory, self.new_daemon = directory, new_daemon
        self.write_token, self.read_token = directory / "write-token", directory / "read-token"
        self.write_token.write_text(WRITE_TOKEN + "\n")
        self.read_token.write_text(READ_TOKEN + "\n")
        self.certificate, self.key = certificate(directory, "collector")

    def collector(self, tls=True, **settings):
        """It keeps its port across restarts, as `port` and within `url`."""
        daemon = configure(self.new_daemon(), **{
            "listen": "127.0.0.1:0", "host": "collector",
            "write_token_file": self.write_token, "read_token_file": self.read_token,
            "tls_cert_file": tls and self.certificate, "tls_key_file": tls and self.key, **settings,
        }).start()
        daemon.url, port = re.search(r"listening on (\S+:(\d+));", daemon.log).groups()
        daemon.port = int(port)
        return configure(daemon, listen=f"127.0.0.1:{port}")

    def host(self, name, url, **settings):
        """Not started yet."""
        return configure(self.new_daemon(), **{
            "host": name, "upstream": url, "upstream_token_file": self.write_token,
            "upstream_ca_file": self.certificate, "forward_interval": "50ms", **settings})

    def reading(self, collector):
        """Options that point memprofctl at a collector."""
        return ["--server", collector.url, "--token-file", self.read_token, "--ca-file",
                self.certificate]


def upstream(host):
    return host.json("status")["upstream"]


def drain(*hosts):
    """Waits until the collector has all that these hosts have, symbols included."""
    for host in hosts:
        host.sync()
        wait_for(lambda: not host.json("status")["stored"]["pending_addresses"])
        wait_for(lambda: not upstream(host)["waiting_batches"])


class Network:
    """Carries connections to a port. It can be cut, and can lose a part of the replies."""

    def __init__(self, collector, seed=0):
        self.target, self.random = collector.port, random.Random(seed)
        self.is_cut, self.loss, self.replies_lost = False, 0, 0
        self.cut_after = None  # a pattern: the first reply that matches is the last to pass
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = collector.url.replace(str(collector.port), str(self.listener.getsockname()[1]))
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            threading.Thread(target=self._carry, args=[self.listener.accept()[0]],
                             daemon=True).start()

    def _carry(self, near):
        with contextlib.suppress(OSError), near, socket.create_connection(("127.0.0.1",
                                                                           self.target)) as far:
            while True:
                for source in select.select([near, far], [], [])[0]:
                    if not (data := source.recv(1 << 16)) or self.is_cut:
                        return
                    if source is far and self.random.random() < self.loss:
                        self.replies_lost += 1
                        return
                    if source is far and self.cut_after and re.search(self.cut_after, data):
                        self.is_cut, self.cut_after = True, None
                    (near if source is far else far).sendall(data)
