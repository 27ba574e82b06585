"""`run --idle`: which live memory nothing touches."""
import contextlib
import json
import pathlib
import shutil

import pytest

from support.clickhouse import Cluster, collector_over, push
from support.daemon import row_at, rows_at
from support.fleet import drain
from support.paths import BUILD, MEMPROFCTL, RUNTIME
from support.programs import run
from support.runtime import JEMALLOC, MIMALLOC, TCMALLOC, build_plain, started
from support.waiting import wait_for

pytestmark = [pytest.mark.as_root, pytest.mark.threaded]

IDLE = ["--by", "idle-bytes", "--idle-for", "1s"]
RUN = ["run", "--idle", "--interval", "100ms"]
READ_A_TENTH = "for i = 0, 99999, 10 do redis.call('getrange', 'key:' .. i, 0, 0) end"
SITE_BYTES = 400 * 500
TRUTH = {"make_read": 0, "make_written": 0, "make_for_kernel": 0,
         "make_tenth": SITE_BYTES * 9 // 10, "make_cold": SITE_BYTES}


def program():
    return build_plain("idle.cpp", "-std=c++17")


@contextlib.contextmanager
def running(daemon, *arguments, ctl=(MEMPROFCTL,), binary=None, **env):
    with started(*ctl, *RUN, "--sample", "all", "--", binary or program(), *arguments,
                 env={**daemon.env, **env}) as process:
        yield process
        process.stdin.close()
        assert process.wait(60) == 0


def idle_by_site(daemon, *options, key="idle_bytes"):
    answer = daemon.query(*IDLE, *options)
    return {site: row[key] for site in TRUTH for row in rows_at(answer, site)}


@pytest.mark.parametrize("allocator", ["", JEMALLOC, TCMALLOC, MIMALLOC])
def test_each_site_is_judged_truly_for_a_user_without_privileges(daemon, work, allocator):
    for part in "bin", "lib":
        shutil.copytree(BUILD / part, work / part, symlinks=True)
    daemon.runtime_dir.parent.chmod(0o755)
    ctl = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
           work / "bin/memprofctl"]
    needed = ["-Wl,--no-as-needed", f"-l:{allocator}"] if allocator else []
    binary = shutil.copy(build_plain("idle.cpp", "-std=c++17", *needed), work / "idle")
    with running(daemon, ctl=ctl, binary=binary):
        wait_for(lambda: idle_by_site(daemon) == TRUTH)
        assert row_at(daemon.query("--by", "idle-bytes"), "make_cold")["idle_bytes"] == 0
        large = row_at(daemon.query(*IDLE), "make_large")
        assert large["idle_bytes"] + large["idle_unknown_bytes"] == 100 << 20
        assert 36 << 20 <= large["idle_bytes"] <= 40 << 20


@pytest.mark.parametrize("how", ["fork", "lock", "pin"])
def test_what_cannot_be_judged_is_unknown(daemon, how):
    with running(daemon, how):
        wait_for(lambda: idle_by_site(daemon, key="idle_unknown_bytes").get("make_cold") ==
                 SITE_BYTES)
        assert idle_by_site(daemon)["make_cold"] is None
        warnings = " ".join(daemon.query(*IDLE)["warnings"])
        assert ("pinned" in warnings) == (how == "pin")


def test_the_watched_blocks_are_capped_and_the_estimate_holds(daemon):
    with running(daemon, "many", MEMPROFD_SEED="1"):
        def all_are_idle():
            rows = rows_at(daemon.query(*IDLE), "make_many")
            return rows and rows[0]["live_objects"] == 100_000 and abs(
                (rows[0]["idle_bytes"] or 0) - 10**7) < 4 * (
                    rows[0]["standard_error"]["idle_bytes"] or 0) < 2 * 10**6

        wait_for(all_are_idle)
        (process,) = daemon.json("processes")["rows"]
        mappings = pathlib.Path(f"/proc/{process['pid']}/maps").read_text().count("\n")
        assert 4096 < mappings < 8500


def test_every_report_and_export_has_it(daemon):
    with running(daemon):
        wait_for(lambda: idle_by_site(daemon) == TRUTH)
        only = ["--focus", "make_tenth", *IDLE]
        expected, context = TRUTH["make_tenth"], daemon.query(*only)["rows"][0]["id"]
        assert daemon.json("show", context, *IDLE)["idle_bytes"] == expected
        assert daemon.json("timeline", *only)["rows"][-1]["value"] == expected
        assert daemon.json("diff", *only, "--base-until", "now")["diff"]["value"] == expected
        assert daemon.ctl("export", "--format", "folded", "-o", "-", *only).stdout.endswith(
            f"make_tenth {expected}\n")
        flame = json.loads(daemon.http("/v1/flame?by=idle-bytes&idle-for=1s&focus=make_tenth").body)
        assert flame["rows"][0]["value"] == expected
        cold = daemon.ctl("cold", "--idle-for", "1s").stdout
        assert "make_cold" in cold and "make_read" not in cold and "a second" in cold
        assert {row["accesses"] for row in daemon.query()["rows"]} == {None}


@pytest.mark.release_only
def test_through_a_collector_and_over_clickhouse(fleet, work):
    with Cluster(work) as cluster:
        for collector in fleet.collector(), collector_over(fleet, cluster):
            host = fleet.host("web", collector.url).start()
            with running(host):
                wait_for(lambda: idle_by_site(collector) == TRUTH)
                assert idle_by_site(collector, "--host", "web") == TRUTH
            drain(host)
        push(collector)
        assert not collector.query(*IDLE)["total"]["idle_bytes"]


def test_an_unknown_allocator_turns_it_off_and_says_so(daemon):
    allocator = build_plain("sized_allocator.c", "-shared", "-fPIC")
    result = daemon.ctl(*RUN, "--sample", "all", "--", "env", f"LD_PRELOAD={RUNTIME} {allocator}",
                        program(), status=None)
    assert "not looking for idle memory in idle" in result.stderr
    assert "cannot be moved safely" in " ".join(daemon.query()["warnings"])


@pytest.mark.release_only
def test_redis_with_a_hot_tenth(daemon, work):
    def used_by(*launcher):
        socket = work / "redis.sock"
        cli = ["redis-cli", "-s", socket]
        with started(*launcher, "redis-server", "--port", 0, "--unixsocket", socket, "--save", "",
                     "--enable-debug-command", "yes", "--logfile", work / "log",
                     env={**daemon.env, "MEMPROFD_SEED": "1"}):
            try:
                wait_for(lambda: run(*cli, "ping", status=None).stdout == "PONG\n")
                run(*cli, "debug", "populate", 100_000, "key", 1000)
                used = run(*cli, "info", "memory").stdout.split("used_memory:")[1].split()[0]
                if launcher:
                    with started(*cli, "-r", -1, "-i", 0.05, "eval", READ_A_TENTH, 0) as reader:
                        try:
                            wait_for(nine_tenths_are_idle)
                            wait_for(lambda: row_of_values("5s")["idle_bytes"])
                            assert nine_tenths_are_idle()
                        finally:
                            reader.kill()
                return int(used)
            finally:
                run(*cli, "shutdown", "nosave")

    def row_of_values(idle_for):
        rows = daemon.query("--by", "idle-bytes", "--idle-for", idle_for)["rows"]
        return max(rows, key=lambda each: each["live_bytes"])

    def nine_tenths_are_idle():
        row = row_of_values("1s")
        # Each sample is hot with a chance of a tenth.
        error = (0.09 / row["samples"]) ** 0.5
        return abs((row["idle_bytes"] or 0) / row["live_bytes"] - 0.9) < 4 * error < 0.05

    # Its clients' buffers vary a little.
    assert abs(used_by(MEMPROFCTL, *RUN, "--sample", "128KiB", "--") - used_by()) < 1000
