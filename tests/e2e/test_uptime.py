"""Nothing in the daemon may run out, or keep growing, just because it has run for long."""
import os

import pytest

from support import wire

LARGE_LABELS = {f"k{i}" + "k" * 200: "v" * 250 for i in range(32)}


@pytest.mark.soak
def test_greetings_do_not_use_up_the_memory_of_queries(new_daemon, soak):
    """Each greeting takes about 70 KiB of JSON, so these take many times query-memory."""
    daemon = new_daemon("--query-memory", "1MiB").start()
    hello = wire.Producer(daemon, labels=LARGE_LABELS).hello
    for _ in range(20_000 if soak else 500):
        with daemon.connect() as connection:
            connection.sendall(hello[:14] + os.urandom(16) + hello[30:])
            assert wire.receive(connection)[0] == wire.WELCOME
    assert daemon.counters()["limit_query_memory"] == 0
