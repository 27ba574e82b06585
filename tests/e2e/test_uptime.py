"""Nothing in the daemon may run out, or keep growing, just because it has run for long."""
import os
import pathlib
import re

import pytest

from support import wire
from support.fleet import drain
from support.profiles import Binary, Process, settle
from support.traffic import AsUser, Sender
from support.waiting import wait_for

pytestmark = pytest.mark.as_root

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


def usage(daemon):
    """Its private memory in KiB, and its descriptors."""
    process = pathlib.Path(f"/proc/{daemon.process.pid}")
    memory = int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1])
    return memory, len(list((process / "fd").iterdir()))


def churn(fleet, collector, host, number):
    """Everything in a round is new: users, series, builds, stacks, processes, a host, filters."""
    for i in range(number * 50, number * 50 + 50):
        sender = Sender(AsUser(host, 10_000 + i), contexts=20, service=f"s{i}",
                        labels={"run": str(i)}, build_id=i.to_bytes(20, "big")).connect()
        sender.send(sender.numbered(live=1) + sender.numbered(ending=wire.GOODBYE))
        sender.close()
    passing = fleet.host(f"h{number}", collector.url).start()
    Sender(passing).connect().store(ending=wire.GOODBYE).close()
    drain(host, passing)
    passing.stop()
    for daemon in (host, collector):
        for route in ("query?limit=0", "processes?csv=true", "export?format=pprof", "growth?",
                      "flame?", f"diff?base-service=s{number * 50}", "show?context=0", "nosuch?"):
            daemon.http(f"/v1/{route}&label=run!={number}")
        assert daemon.http("/v1/delete?all=true", "POST").status == 200


@pytest.mark.soak
@pytest.mark.release_only
def test_memory_and_descriptors_stay_level_under_churn(fleet, soak):
    collector = fleet.collector()
    # With an arena for each thread, the memory settles only once each worker has had each query.
    host = fleet.host("host", collector.url).start(env={"MALLOC_ARENA_MAX": "1"})
    host.state_dir.parent.chmod(0o755)
    rounds, seen = 200 if soak else 12, []
    for number in range(rounds):
        churn(fleet, collector, host, number)
        seen.append([*usage(host), *usage(collector)])
    print(seen[::rounds // 10])
    earlier, later = ([min(each) for each in zip(*part)]
                      for part in (seen[rounds // 2:rounds * 3 // 4], seen[rounds * 3 // 4:]))
    rises = [after - before for before, after in zip(earlier, later)]
    # A connection may be open by chance, but a leak would add a descriptor in every round.
    assert max(rises[0::2]) < 4096 and max(rises[1::2]) < 3


def test_no_directory_is_left_of_a_user_whose_data_has_gone(daemon):
    process = Process(daemon, Binary("main"))
    process.store(process.churn("main", 1, 8), wire.status(wire.GOODBYE, 0)).close()
    settle(daemon)
    owner = daemon.state_dir / "symbols" / str(os.getuid())
    assert owner.exists()
    wait_for(lambda: daemon.ctl("delete", "--all") and not owner.exists())
