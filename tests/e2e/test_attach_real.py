"""Attaching to real programs at work: their leaks are found, and they notice nothing."""
import contextlib
import itertools
import socket
import threading

import pytest
from support.attaching import program, running
from support.runtime import advance, finish, functions, started
from support.waiting import wait_for

pytestmark = [pytest.mark.release_only, pytest.mark.as_root]

PYTHON = """
import sys
kept = []
print("ready", flush=True)
while sys.stdin.buffer.read(1):
    kept.append(bytearray(200_000))
    print("more", flush=True)
"""


@pytest.fixture
def daemon(new_daemon):
    return new_daemon("--window", "200ms").start()


def leak_found(daemon, pid, meanwhile=lambda: None):
    """Attaches, and returns the functions of the stack that tops `growth`."""
    def rows():
        meanwhile()
        found = daemon.json("growth", "--pid", pid)["rows"]
        return found if found and found[0]["growth"]["steepest"]["last_bytes"] > 4 << 20 else None

    daemon.ctl("attach", pid, "--interval", "100ms", "--sample", "16KiB")
    top = wait_for(rows)[0]
    daemon.ctl("detach", pid)
    return functions(top)


def attach_again_and_again(daemon, pid, soak):
    for sample in itertools.islice(itertools.cycle(["512KiB", "all"]), 1000 if soak else 20):
        daemon.ctl("attach", pid, "--sample", sample)
        daemon.ctl("detach", pid)
    assert daemon.json("processes", "--pid", pid)["row_count"] == (1001 if soak else 21)


class Load(threading.Thread):
    """Sets and gets keys, and checks each reply. One that leaks also appends to a list."""

    def __init__(self, path):
        super().__init__()
        self.path, self.replies = path, 0
        self.is_over, self.leaks, self.is_whole = False, True, False

    def run(self):
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(60)
            link.connect(str(self.path))
            replies = link.makefile("rb")
            while not self.is_over:
                key, value = b"%d" % (self.replies % 100), b"%d" % self.replies * 20
                link.sendall(b"SET %s %s\r\nGET %s\r\n" % (key, value, key))
                assert [replies.readline() for _ in range(3)][::2] == [b"+OK\r\n", value + b"\r\n"]
                if self.leaks:
                    link.sendall(b"RPUSH leak %s\r\n" % (b"x" * 1000))
                    assert replies.readline().startswith(b":")
                self.replies += 1
        self.is_whole = True


@pytest.mark.soak
def test_redis_under_load(daemon, work, soak):
    with started("redis-server", "--port", 0, "--unixsocket", work / "redis", "--save", "",
                 "--logfile", work / "log", cwd=work) as redis, contextlib.ExitStack() as stack:
        wait_for(lambda: (work / "log").exists()
                 and "ready to" in (work / "log").read_text().lower())
        load = Load(work / "redis")
        load.start()
        stack.callback(setattr, load, "is_over", True)
        assert "pushGenericCommand" in leak_found(daemon, redis.pid)
        load.leaks = False
        attach_again_and_again(daemon, redis.pid, soak)
        load.is_over = True
        load.join()
        assert load.is_whole and load.replies > 1000
        redis.terminate()
        assert redis.wait(60) == 0


@pytest.mark.soak
def test_threads_that_throw_and_load_libraries(daemon, soak):
    with running(program(), "busy") as process:
        assert leak_found(daemon, process.pid)[0] == "make_leak"
        attach_again_and_again(daemon, process.pid, soak)
        finish(process)


@pytest.mark.soak
def test_an_idle_python(daemon, soak):
    with running("/usr/bin/python3", "-c", PYTHON) as process:
        assert "PyByteArray_Resize" in leak_found(daemon, process.pid, lambda: advance(process))
        attach_again_and_again(daemon, process.pid, soak)
        assert advance(process) == "more"
        finish(process)
