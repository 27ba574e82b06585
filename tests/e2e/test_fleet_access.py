"""Who gets what over TCP."""
import contextlib
import http.client
import resource
import signal
import socket
import ssl

import pytest

from support import traffic, wire
from support.fleet import READ_TOKEN, WRITE_TOKEN, certificate, configure, drain, upstream
from support.programs import run
from support.traffic import Sender, sent_by, totals
from support.waiting import wait_for

pytestmark = pytest.mark.threaded

BATCH, DEFINITIONS = "/v1/fleet/batch", "/v1/fleet/definitions"


def packed(content):
    return b"\x01" + run("zstd", "-c", input=content, text=False).stdout


def heartbeat(host="web"):
    """Written from docs/fleet-protocol.md."""
    texts = wire.sized(host + "\0") + wire.sized("1.0\0")
    return packed(wire.section(1, texts + wire.varints(5, 7, 7, 1, 0, 0, 0, 0, 0, 0, 0, 0)))


def connect(fleet, collector):
    context = ssl.create_default_context(cafile=fleet.certificate)
    return contextlib.closing(http.client.HTTPSConnection("127.0.0.1", collector.port,
                                                          context=context, timeout=60))


def ask(fleet, collector, path, token, body=None, **headers):
    with connect(fleet, collector) as connection:
        headers.update({"Authorization": f"Bearer {token}"} if token else {})
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def assert_nothing_stored(collector):
    assert [traffic.count(collector, table) for table in ("hosts", "series", "contexts")] == [0] * 3


def test_nothing_listens_unless_configured(daemon):
    inodes = {line.split()[9] for name in ("tcp", "tcp6") for line in open(f"/proc/net/{name}")}
    held = run("ls", "-l", f"/proc/{daemon.process.pid}/fd").stdout
    assert "socket:[" in held and not [inode for inode in inodes if f"socket:[{inode}]" in held]


def test_each_token_opens_only_its_own_door(fleet):
    collector = fleet.collector()
    for path, token, body, status in [
        (BATCH, None, heartbeat(), 401), (BATCH, "wrong", heartbeat(), 401),
        (BATCH, WRITE_TOKEN[:-1], heartbeat(), 401), (BATCH, READ_TOKEN, heartbeat(), 403),
        (DEFINITIONS, READ_TOKEN, packed(b""), 403),
        ("/v1/query", None, None, 401), ("/v1/query", WRITE_TOKEN, None, 403),
        ("/", None, None, 401),
        *((path, token, b"", 403) for token in (READ_TOKEN, WRITE_TOKEN)
          for path in ("/v1/symbols", "/v1/delete?all=true", "/v1/backup", "/v1/cluster/resend")),
    ]:
        assert ask(fleet, collector, path, token, body)[0] == status, (path, token)
    assert_nothing_stored(collector)
    assert ask(fleet, collector, "/metrics", READ_TOKEN)[0] == 200
    assert ask(fleet, collector, BATCH, WRITE_TOKEN, heartbeat())[0] == 200
    assert collector.json("hosts")["rows"][0]["version"] == "1.0"
    assert collector.http(BATCH, "POST", heartbeat()).status == 404
    assert "refusing a request from 127.0.0.1" in collector.log
    assert WRITE_TOKEN[:-1] not in collector.log and READ_TOKEN not in collector.log


@pytest.mark.parametrize("setting, path, token, body", [
    ("write_token_file", BATCH, WRITE_TOKEN, b""),
    ("read_token_file", "/v1/query", READ_TOKEN, None)])
def test_without_its_token_that_access_is_off(fleet, setting, path, token, body):
    collector = fleet.collector(**{setting: None})
    for given in (token, "", None):
        status, answer = ask(fleet, collector, path, given, body)
        assert status == 403 and "is off" in answer


@pytest.mark.parametrize("token, size",
                         [(WRITE_TOKEN, (8 << 20) + 1), (READ_TOKEN, 1 << 20), (None, 1 << 20)])
def test_a_body_that_is_too_large_is_refused_before_it_is_sent(fleet, token, size):
    collector = fleet.collector()
    assert ask(fleet, collector, BATCH, token, b"", **{"Content-Length": size})[0] == 413
    assert_nothing_stored(collector)


def test_wrong_batches_store_nothing(fleet):
    collector = fleet.collector()
    good = heartbeat()
    for path, body, status, words in [
        (BATCH, packed(bytes(200 << 20)), 413, "inflates"), (BATCH, b"", 400, "version"),
        (BATCH, b"\x02" + good[1:], 400, "version"), (BATCH, good[:-3], 400, "truncated"),
        (BATCH, b"\x01" + bytes(1 << 20), 400, "damaged"), (BATCH, heartbeat(""), 400, "malformed"),
        (DEFINITIONS, packed(wire.section(3, wire.varints(1, 0, 0, 0)) + b"\x03\x7f"), 400,
         "malformed"),
    ]:
        answer = ask(fleet, collector, path, WRITE_TOKEN, body)
        assert answer[0] == status and words in answer[1], answer
    assert_nothing_stored(collector)
    assert collector.counters()["fleet_bad_requests"] == 7


@pytest.mark.parametrize("fault", ["another authority", "another name", "no authority"])
def test_a_bad_certificate_gets_neither_the_token_nor_data(fleet, work, fault):
    other, key = certificate(work, "other", "DNS:elsewhere"
                             if fault == "another name" else "IP:127.0.0.1")
    collector = fleet.collector(tls_cert_file=other, tls_key_file=key)
    trusted = {"another authority": fleet.certificate, "another name": other}.get(fault)
    host = fleet.host("web", collector.url, upstream_ca_file=trusted).start()
    Sender(host).connect().store()
    assert "certificate" in wait_for(lambda: upstream(host)["error"])
    options = fleet.reading(collector)[:4] + ["--ca-file", trusted] * bool(trusted)
    assert "certificate" in host.ctl("query", *options, status=1).stderr
    assert collector.counters()["requests_unauthorized"] == 0
    assert_nothing_stored(collector)


def test_tokens_can_be_replaced_under_running_daemons(fleet, work):
    collector = fleet.collector()
    (work / "host-token").write_text("newer\n")
    host = fleet.host("web", collector.url, upstream_token_file=work / "host-token").start()
    sender = Sender(host, contexts=3000, depth=9).connect().store()
    assert "token is missing or wrong" in wait_for(lambda: upstream(host)["error"])
    fleet.write_token.write_text(f"\ufeff{WRITE_TOKEN} \r\n\r\n\tnewer")
    collector.process.send_signal(signal.SIGHUP)
    drain(host)
    assert totals(collector) == sent_by(sender) and "newer" not in host.log


def test_systemd_credentials_are_found_by_name(fleet, new_daemon, work):
    collector = fleet.collector()
    (work / "credentials").mkdir()
    (work / "credentials/upstream-token").write_text(WRITE_TOKEN)
    (work / "credentials/authority").write_bytes(fleet.certificate.read_bytes())
    host = new_daemon("--upstream", collector.url, "--upstream-ca-file", "authority")
    host.start(env={"CREDENTIALS_DIRECTORY": str(work / "credentials")})
    wait_for(lambda: upstream(host)["succeeded"])


def test_unsafe_settings_stop_the_start(fleet, new_daemon, work):
    (work / "empty").write_text("\n")
    loopback = {"listen": "127.0.0.1:0"}
    for settings, words in [
        ({"listen": "0.0.0.0:0", "read_token_file": fleet.read_token}, "needs TLS"),
        ({"listen": "7741"}, "not valid for listen"),
        ({"upstream": "http://collector.invalid"}, "not valid for upstream"),
        ({"upstream": "http://127.0.0.1.invalid"}, "not valid for upstream"),
        ({"upstream": "https://user:secret@collector.invalid"}, "without a password"),
        ({"upstream": "https://127.0.0.1:1"}, "no token"),
        ({**loopback, "read_token_file": work / "empty"}, "it is empty"),
        ({**loopback, "read_token_file": work / "absent"}, "No such file"),
        ({**loopback, "read_token_file": fleet.read_token, "write_token_file": fleet.read_token},
         "the same"),
        ({**loopback, "tls_cert_file": fleet.certificate,
          "tls_key_file": certificate(work, "other")[1]}, "other.key"),
    ]:
        daemon = configure(new_daemon(), **settings)
        result = run(*daemon.command, env=daemon.env, status=None)
        assert result.returncode in (
            1, 2) and words in result.stderr and "secret@" not in result.stderr


def test_memprofctl_explains_what_it_lacks(fleet, daemon):
    collector = fleet.collector()
    server, token, authority = (fleet.reading(collector)[at:at + 2] for at in (0, 2, 4))
    assert "--server" in daemon.ctl("query", *token, status=2).stderr
    assert "--token-file" in daemon.ctl("query", *server, *authority, status=2).stderr
    assert "needs the read token" in daemon.ctl("query", *server, *authority, "--token-file",
                                                fleet.write_token, status=1).stderr
    assert "loopback" in daemon.ctl("query", "--server", "http://collector.invalid", *token,
                                    status=2).stderr
    assert "collector" in daemon.ctl(*server, *token, *authority, "status").stdout
    variables = {"MEMPROFD_SERVER": collector.url, "MEMPROFD_TOKEN_FILE": str(fleet.read_token),
                 "MEMPROFD_CA_FILE": str(fleet.certificate)}
    assert "on collector" in daemon.ctl("status", env=variables).stdout


@pytest.mark.release_only
def test_idle_strangers_cannot_crowd_out_a_host(fleet):
    collector = fleet.collector()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as stack:
        for _ in range(4200):
            stack.enter_context(socket.create_connection(("127.0.0.1", collector.port)))
        assert ask(fleet, collector, BATCH, WRITE_TOKEN, heartbeat())[0] == 200
    assert collector.counters()["limit_connections"]
