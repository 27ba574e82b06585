"""A block that a child inherits is allocated once, and is live once."""
import contextlib
import os
import signal

import pytest
from support.clickhouse import Cluster, collector_over, push
from support.daemon import rows_at
from support.fleet import drain
from support.runtime import ALL, Mode, finish, total_at
from support.waiting import wait_for

# So large that each is a sample of weight 1.
BLOCK = 16 << 20
SAMPLED = Mode(False, "512KiB")


class Family:
    def __init__(self, daemon, parent, cleanup):
        self.daemon, self.parent, self.cleanup = daemon, parent, cleanup

    def next_child(self):
        """Waits until the daemon lists it."""
        while not (line := self.parent.stdout.readline()).strip():
            assert line
        self.cleanup.callback(kill, pid := int(line))
        wait_for(lambda: self.daemon.json("processes", "--pid", pid)["rows"])
        self.daemon.sync()
        return pid

    def end(self, pid=None):
        if pid:
            kill(pid)
        else:
            finish(self.parent)
            pid = self.parent.pid
        wait_for(lambda: self.daemon.json("processes", "--pid", pid)["rows"][0]["ended"])


def kill(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


@contextlib.contextmanager
def family_of(daemon, scenario, mode=SAMPLED):
    with mode.start(daemon, "heirs.c", scenario, interval="50ms") as parent:
        with contextlib.ExitStack() as cleanup:
            yield Family(daemon, parent, cleanup)


def blocks(daemon, key, *options, site="load"):
    return sum(row.get(key, 0) for row in rows_at(daemon.query(*options), site)) / BLOCK


def holders(daemon):
    """By plain SQL. The query before it waits for the symbols."""
    daemon.query()
    return daemon.sql("SELECT pid, live_objects FROM live_now WHERE function = 'load'")


@pytest.mark.parametrize("mode", [SAMPLED, ALL], ids=str)
def test_blocks_are_live_in_the_parent_and_then_in_one_child(daemon, mode):
    with family_of(daemon, "family", mode) as family:
        first = family.next_child()
        family.parent.stdin.write(b"\n")
        second = family.next_child()
        assert holders(daemon) == [(family.parent.pid, 10)]
        for ending, heirs in (None, [(first, 10)]), (first, [(second, 5)]), (second, []):
            for pid, held in (first, 10), (second, 5):
                assert blocks(daemon, "live_bytes", "--pid", pid) == held
                assert blocks(daemon, "inherited_bytes", "--pid", pid) == held
            family.end(ending)
            assert holders(daemon) == heirs
            assert blocks(daemon, "live_bytes") == sum(count for _, count in heirs)
            (row,) = rows_at(daemon.query(), "load")
            assert row["allocs"] == row["mib"]["AllocCount"] == 10
        assert "Inherited  160 MiB" in daemon.ctl("query", "--pid", first).stdout
        assert blocks(daemon, "inherited_bytes", "--pid", family.parent.pid) == 0


def test_each_ancestors_blocks_pass_on_when_that_ancestor_ends(daemon):
    with family_of(daemon, "generations") as family:
        grandchild = family.next_child()
        assert holders(daemon) == [(family.parent.pid, 10)]
        assert blocks(daemon, "live_bytes", site="load_more") == 1
        daemon.stop()
        daemon.start()
        family.end()
        assert holders(daemon) == [(grandchild, 10)]
        assert daemon.query("--pid", grandchild)["total"]["inherited_bytes"] == 11 * BLOCK


@pytest.mark.parametrize("scenario", ["daemonize", "fork_twice"])
def test_a_daemon_that_never_allocates_holds_what_its_parent_loaded(daemon, scenario):
    with family_of(daemon, scenario) as family:
        child = family.next_child()
        assert holders(daemon) == [(child, 10)]
        assert total_at(daemon.query(), "load") == 10
        assert daemon.json("processes")["rows"][0]["inherited_bytes"] == 10 * BLOCK


def test_brief_children_are_not_listed(daemon):
    SAMPLED.run(daemon, "heirs.c", "brief_children")
    assert len(daemon.json("processes")["rows"]) == 1


@pytest.mark.release_only
def test_collectors_agree_with_the_host_also_over_clickhouse(fleet, work):
    def figures(daemon, child):
        timeline = daemon.json("timeline", "--pid", child, "--focus", "load")
        return [blocks(daemon, "live_bytes"), blocks(daemon, "live_bytes", "--pid", child),
                blocks(daemon, "inherited_bytes", "--pid", child),
                timeline["rows"][-1]["value"] / BLOCK]

    with Cluster(work) as cluster:
        for collector in fleet.collector(), collector_over(fleet, cluster):
            host = fleet.host("web", collector.url).start()
            with family_of(host, "family") as family:
                child = family.next_child()
                for step in lambda: None, lambda: family.end(family.parent.pid):
                    step()
                    drain(host)
                    if collector.settings.get("clickhouse"):
                        push(collector)
                    assert figures(collector, child) == figures(host, child) == [10] * 4
