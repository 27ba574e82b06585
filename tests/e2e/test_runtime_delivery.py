"""A profiled program and a daemon that is absent, frozen, stopped or killed."""
import re
import signal

import pytest
from support.paths import MEMPROFCTL
from support.programs import run
from support.runtime import ALL, COUNTING, EXACT_MODES, advance, finish, peak_mib, total_at
from support.waiting import wait_for


def passed(daemon, *filters):
    return total_at(daemon.query(*filters), "make_passing")


@pytest.mark.parametrize("mode", EXACT_MODES, ids=str)
def test_a_daemon_that_is_stopped_or_killed_loses_and_doubles_nothing(new_daemon, mode):
    daemon = new_daemon()

    def freeze_and_kill():
        daemon.process.send_signal(signal.SIGSTOP)
        advance(process)
        daemon.kill()

    with mode.start(daemon, "heaps.c", "step", interval="2ms") as process:
        advance(process)
        for end in daemon.stop, daemon.kill, freeze_and_kill:
            daemon.start()
            before = passed(daemon)
            advance(process)
            wait_for(lambda: passed(daemon) > before)
            advance(process)
            end()
            advance(process)
        daemon.start()
        finish(process)
    daemon.sync()
    rows = {row["frames"][0]["function"]: row for row in daemon.query()["rows"]}
    for site, count in ("make_passing", 11 * 500), ("make_held", 1000):
        assert (rows[site]["allocs"], rows[site]["mib"]["AllocCount"]) == (count, count)
    assert [each["state"] for each in daemon.json("processes")["rows"]] == ["exited"]


def test_without_a_daemon_the_program_runs_and_memprofctl_says_how_to_start_one(new_daemon):
    daemon = new_daemon()
    result = ALL.run(daemon, "habits.c", "exit_with_status", status=3)
    assert (result.stdout, result.stderr) == ("buffered\n", "")
    result = daemon.ctl("run", "--", ALL.build("habits.c"), "exit_with_status", status=3)
    assert result.stdout == "buffered\n"
    assert "the profile is lost" in result.stderr and "start one with 'memprofd &'" in result.stderr


@pytest.mark.release_only
@pytest.mark.parametrize("frozen", [False, True])
def test_memory_is_bounded_while_the_daemon_takes_nothing(new_daemon, frozen):
    daemon = new_daemon()
    if frozen:
        daemon.start().process.send_signal(signal.SIGSTOP)
    with COUNTING.start(daemon, "heaps.c", "flood", interval="100ms") as process:
        assert process.stdout.readline() == b"flooded\n"
        assert peak_mib(process) < 16
        if frozen:
            daemon.kill()
        daemon.start()
        wait_for(lambda: passed(daemon) == 1500 * 512)
        finish(process)
    daemon.sync()
    assert passed(daemon) == 1500 * 512


@pytest.mark.release_only
@pytest.mark.parametrize("spools", [False, True])
def test_an_exit_asks_to_wait_at_most_250_ms_for_a_frozen_daemon(daemon, work, spools):
    """Adds up the timeouts that ran out, which a slow machine can only make fewer."""
    daemon.process.send_signal(signal.SIGSTOP)
    variables = {**ALL.env(daemon, interval="1h"), "MEMPROFD_SPOOL_DIR": str(work) * spools}
    preload = variables.pop("LD_PRELOAD")
    run("strace", "-f", "-o", work / "trace", "-e", "trace=poll", "-e", "signal=none", "-E",
        f"LD_PRELOAD={preload}", ALL.build("heaps.c"), "branch", 1 if spools else 16, env=variables)
    daemon.kill()
    waits = re.findall(r"(\d+)\) += 0 \(Timeout\)", (work / "trace").read_text())
    assert 0 < sum(map(int, waits)) <= 250


@pytest.mark.parametrize("frozen", [False, True])
def test_the_last_report_goes_to_the_spool_and_counts_once(new_daemon, work, frozen):
    spool = work / "spool"
    spool.mkdir()
    daemon = new_daemon("--spool-dir", spool)
    if frozen:
        daemon.start().process.send_signal(signal.SIGSTOP)
    run(ALL.build("heaps.c"), "hold", env=ALL.env(daemon, spool_dir="spool"), cwd=work)
    (file,) = spool.glob("*.memprofd")
    assert re.fullmatch(r"[0-9a-f]{32}", file.stem)
    if frozen:
        daemon.process.send_signal(signal.SIGCONT)
    else:
        daemon.start()
    wait_for(lambda: not file.exists())
    daemon.sync()
    assert total_at(daemon.query(), "make_held") == 1000


def test_run_says_where_the_profile_waits_and_refuses_a_wrong_spool(new_daemon, work):
    daemon = new_daemon()
    result = daemon.ctl("run", "--spool-dir", work, "--", "true")
    assert f"waits in {work}" in result.stderr and len(list(work.glob("*.memprofd"))) == 1
    for wrong in work / "missing", MEMPROFCTL:
        assert "spool directory" in daemon.ctl("run", "--spool-dir", wrong, "true", status=2).stderr


def test_a_daemon_that_hangs_up_raises_no_sigpipe(daemon):
    with ALL.start(daemon, "heaps.c", "step", interval="1ms") as process:
        advance(process)
        wait_for(lambda: passed(daemon))
        daemon.kill()
        assert advance(process) == "done"
        finish(process)
