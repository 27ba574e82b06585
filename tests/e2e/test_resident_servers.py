"""For real servers, the parts of `stats` add up to the kernel's own figures."""
import contextlib
import os
import re
import shutil
import signal
import socket
import struct

import pytest

from support.paths import ROOT, RUNTIME, SERVERS
from support.programs import run
from support.runtime import Mode, started
from support.waiting import wait_for

pytestmark = pytest.mark.release_only

PARTS = ["heap_bytes", "other_anonymous_bytes", "file_bytes", "shared_bytes"]
SAMPLED = Mode(False, "64KiB")


def kernel(pid, name="smaps_rollup"):
    with open(f"/proc/{pid}/{name}") as file:
        return {key: int(kib) << 10 for key, kib in re.findall(r"(\w+):\s+(\d+) kB", file.read())}


def worst_difference(figures, expected, whole):
    """`expected` has the anonymous, file, shared and swapped bytes."""
    parts = figures["resident"]
    if parts["heap_bytes"] is None:
        return 1
    assert sum(parts[key] for key in PARTS) == figures["resident_bytes"]
    ours = [parts["heap_bytes"] + parts["other_anonymous_bytes"], parts["file_bytes"],
            parts["shared_bytes"], parts["swap_bytes"], figures["resident_bytes"]]
    return max(abs(one - other) for one, other in zip(ours, [*expected, whole])) / whole


def agreed_stats(daemon, server):
    """Waits until every process, and their sum, is within 2% of what the kernel says."""
    def agrees():
        children = run("pgrep", "-P", server.pid, status=None).stdout.split()
        answer = daemon.json("stats")
        rows = {row["pid"]: row for row in answer["rows"] if row["running"]}
        if rows.keys() != {server.pid, *map(int, children)}:
            return None
        rollups, differences = [kernel(pid) for pid in rows], []
        for (pid, row), rollup in zip(rows.items(), rollups):
            shared = kernel(pid, "status")["RssShmem"]
            differences.append(worst_difference(
                row, [rollup["Anonymous"], rollup["Rss"] - rollup["Anonymous"] - shared, shared,
                      rollup["Swap"]], rollup["Rss"]))
        if len(rows) > 1:
            *parts, whole = (sum(rollup[key] for rollup in rollups)
                             for key in ("Pss_Anon", "Pss_File", "Pss_Shmem", "SwapPss", "Pss"))
            differences.append(worst_difference(answer["total"], parts, whole))
        print(f"{len(rows)} processes differ by at most {max(differences):.2%}")
        return max(differences) <= 0.02 and answer

    return wait_for(agrees)


@contextlib.contextmanager
def serving(daemon, *command, stop=signal.SIGTERM, preload=RUNTIME, **options):
    env = {**SAMPLED.env(daemon, service="server", interval="100ms"), "LD_PRELOAD": str(preload)}
    with started(*command, env=env, **options) as server:
        try:
            yield server
        finally:
            server.send_signal(stop)
            server.wait(60)


def connected(path):
    connection = socket.socket(socket.AF_UNIX)
    wait_for(lambda: not connection.connect_ex(str(path)))
    return connection


def titles(daemon):
    return {row["pid"]: (row["title"], row["parent_pid"])
            for row in daemon.json("processes")["rows"] if not row["ended"]}


def test_redis(daemon, work):
    with serving(daemon, "redis-server", "--port", 0, "--unixsocket", work / "redis.sock",
                 "--save", "", "--dir", work) as server, connected(work / "redis.sock") as client:
        client.sendall(b"EVAL \"for i = 1, 40000 do redis.call('set', i, string.rep('x', 1000))"
                       b" end\" 0\r\n")
        assert client.recv(100) == b"$-1\r\n"
        total = agreed_stats(daemon, server)["total"]
    assert total["resident"]["heap_bytes"] > 30 << 20
    assert total["standard_error"]["gap_bytes"] == total["standard_error"]["live_bytes"] > 0


@pytest.mark.parametrize("command", [
    ["/usr/bin/python3", "-c",
     "kept = [{'n': n} for n in range(200000)]; print(flush=True); input()"],
    ["node", "-e", "globalThis.kept = Array.from({length: 1e6}, (_, n) => ({n}));"
                   "console.log(); process.stdin.resume()"]], ids=["python", "node"])
def test_a_language_with_a_heap_of_its_own(daemon, command):
    with serving(daemon, *command) as server:
        server.stdout.readline()
        parts = agreed_stats(daemon, server)["total"]["resident"]
        text = daemon.ctl("stats").stdout
    assert parts["other_anonymous_bytes"] > max(parts["heap_bytes"], 20 << 20)
    assert parts["mapped_bytes"] > 20 << 20 and "has mapped" in text


def test_nginx(daemon, work):
    temporary = "".join(f"{kind}_temp_path {work}/{kind};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (work / "nginx.conf").write_text(
        f"daemon off; worker_processes 2; pid {work}/pid; events {{ worker_connections 20000; }}"
        f"http {{ access_log off; {temporary} server {{ listen unix:{work}/http.sock; }} }}")
    with serving(daemon, SERVERS / "nginx", "-e", work / "log", "-c", work / "nginx.conf", "-g",
                 "env PASSWORD=secret;") as server:
        wait_for(lambda: len(titles(daemon)) == 3)
        assert agreed_stats(daemon, server)["total"]["resident"]["basis"] == "pss"
        assert sorted(titles(daemon).values()) == [
            ("nginx: master process", os.getpid()), *[("nginx: worker process", server.pid)] * 2]
        assert "secret" not in str(daemon.sql("SELECT * FROM residency"))


def postgres_backend(path, statement):
    """Returns the connection once the statement has run, or None if the server is starting."""
    connection, greeting = connected(path), b"\0\3\0\0user\0alice\0database\0postgres\0\0"
    with connection.makefile("rb") as replies:
        for request in (struct.pack(">I", 4 + len(greeting)) + greeting,
                        b"Q" + struct.pack(">I", 5 + len(statement)) + statement + b"\0"):
            connection.sendall(request)
            kind = None
            while kind != b"Z":
                kind, size = struct.unpack(">cI", replies.read(5))
                content = replies.read(size - 4)
                if kind == b"E":
                    assert b"starting up" in content, content
                    return connection.close()
    return connection


def test_postgresql(daemon, work):
    # It refuses to run as root, and another user may not be able to read the source tree.
    account = {"user": "nobody", "cwd": work} if os.getuid() == 0 else {}
    for part in "lib", "share":
        shutil.copytree(ROOT / f"build/servers/usr/{part}/postgresql",
                        work / f"usr/{part}/postgresql",
                        ignore=shutil.ignore_patterns("bitcode", "man"))
    (programs,) = work.glob("usr/lib/postgresql/*/bin")
    data = work / "data"
    data.mkdir()
    shutil.chown(data, account.get("user", os.getuid()))
    run(programs / "initdb", "--no-sync", "--no-locale", "-U", "alice", "-A", "trust", data,
        **account)
    with serving(daemon, programs / "postgres", "-D", data, "-k", data, "-h", "", "-p", 5432, "-F",
                 stop=signal.SIGINT, preload=shutil.copy(RUNTIME, work), **account) as server, \
            contextlib.ExitStack() as backends:
        for statement in [b"CREATE TABLE t AS SELECT repeat('x', 1000)"
                          b" FROM generate_series(1, 20000)",
                          *[b"SELECT count(*) FROM t"] * 2]:
            backends.enter_context(
                wait_for(lambda: postgres_backend(data / ".s.PGSQL.5432", statement)))
        answer = agreed_stats(daemon, server)
        found = titles(daemon)
    shared = [row["resident"]["shared_bytes"] for row in answer["rows"] if row["running"]]
    assert 20 << 20 < answer["total"]["resident"]["shared_bytes"] < sum(shared) / 2
    assert {("postgres: checkpointer", server.pid), ("postgres: walwriter", server.pid),
            ("postgres: alice postgres", server.pid), ("postgres", os.getpid())} < {*found.values()}
