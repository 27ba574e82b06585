"""attach and detach: what is counted, what is refused, and what the program notices."""
import os
import pathlib
import shutil
import signal
import subprocess

import pytest
from support.attaching import program, running
from support.daemon import rows_at
from support.paths import IS_X86, MEMPROFCTL, RUNTIME
from support.programs import run
from support.runtime import ALL, IDLE, JEMALLOC, MIMALLOC, TCMALLOC, advance, finish, functions
from support.waiting import wait_for

pytestmark = [pytest.mark.release_only, pytest.mark.as_root]


def allocs_under(answer, function):
    return sum(row["allocs"] for row in answer["rows"] if function in functions(row)[:2])


def defines_mmap(library):
    """tcmalloc's older releases do, and then mappings are not tracked."""
    path = run("gcc", f"-print-file-name={library}").stdout.strip()
    return "mmap" in run("nm", "-D", "--defined-only", path).stdout.split()


def check_one_round(daemon, process, pid, service):
    """Returns the stage that the program has reached."""
    daemon.ctl("attach", pid, "--service", service, "--sample", "all")
    stage = advance(process)
    daemon.ctl("detach", pid)
    answer = daemon.query("--service", service, "--by", "unfreed-bytes")
    (kept,) = rows_at(answer, "make_kept")
    assert (kept["allocs"], kept["unfreed_bytes"], kept["cut"]) == (10, 10_000, False)
    assert (allocs_under(answer, "make_passing"), answer["total"]["unfreed_bytes"]) == (80, 10_000)
    return stage


@pytest.mark.parametrize("allocator, flags", [
    ("", []), ("", ["-Wl,-z,now", "-fno-plt"]), ("", ["-no-pie", "-fno-pie"]),
    (JEMALLOC, []), (TCMALLOC, []), (MIMALLOC, [])])
def test_each_attachment_counts_exactly(daemon, allocator, flags):
    with running(program(*flags), "rounds", env={"LD_PRELOAD": allocator}) as process:
        for service in ("first", "second"):
            assert check_one_round(daemon, process, process.pid, service) != process.stage or \
                "-no-pie" in flags
            assert advance(process) == process.stage
        assert daemon.query("--service=second", "--kind=mmap")["total"]["alloc_bytes"] == (
            None if allocator == TCMALLOC and defines_mmap(TCMALLOC) else 65536)
        assert len(os.listdir(f"/proc/{process.pid}/fd")) == 3
        assert "memfd" not in pathlib.Path(f"/proc/{process.pid}/maps").read_text()
    rows = daemon.json("processes")["rows"]
    assert [(row["state"], row["clean_exit"], row["gaps"]) for row in rows] == [
        ("detached", True, [])] * 2


def test_every_answer_says_since_when(daemon):
    with running(program(), "rounds") as process:
        daemon.ctl("attach", process.pid, "--sample", "all", "--interval", "20ms")
        advance(process)
        assert "already" in daemon.ctl("attach", process.pid).stdout
        wait_for(lambda: daemon.query()["rows"])
        (row,) = daemon.json("processes")["rows"]
        assert (row["service"], row["pid"], row["state"]) == ("attached", process.pid, "running")
        said = f"pid {process.pid} of attached on {row['host']} was watched only since " \
            + row["watched_since"]
        for report in ("query", "timeline", "growth", "stats", "services", "overview"):
            assert said in " ".join(daemon.json(report)["warnings"]), report
        assert said in daemon.ctl("export", "--format=folded", "-o-").stderr


def test_a_program_with_the_runtime_is_switched_off_and_on(daemon):
    environment = ALL.env(daemon, service="own", sample="1MiB")
    with running(program(), "rounds", env=environment) as process:
        daemon.ctl("detach", process.pid)
        assert "was not being" in daemon.ctl("detach", process.pid).stdout
        advance(process)
        check_one_round(daemon, process, process.pid, "own")
        advance(process)
        daemon.ctl("attach", process.pid)
        advance(process)
        daemon.ctl("detach", process.pid)
        assert allocs_under(daemon.query("--service", "own"), "make_passing") == 160


def test_an_exit_and_a_child_are_seen(daemon):
    with running(program(), "forks_and_exits") as process:
        daemon.ctl("attach", process.pid, "--sample", "all")
        advance(process)
        assert process.wait(60) == 3
    daemon.sync()
    assert sorted(row["exit_status"] for row in daemon.json("processes")["rows"]) == [0, 3]
    assert sorted(row["unfreed_bytes"] for row in rows_at(daemon.query("--by=unfreed-bytes"),
                                                          "make_kept")) == [0, 77, 300]


@pytest.mark.parametrize("duration", ["10ms", "1h"])
def test_a_duration_or_an_interrupt_detaches(daemon, duration):
    with running(program(), "rounds") as process, running(
            MEMPROFCTL, "attach", process.pid, "--duration", duration, env=daemon.env) as command:
        if duration == "1h":
            assert advance(process) != process.stage
            command.send_signal(signal.SIGINT)
        assert command.wait(60) == 0 and b"Detached" in command.stdout.read()
        assert advance(process) == process.stage


def test_waits_go_on_undisturbed(daemon):
    with running(program(), "waits_in_epoll") as waiter, running(program(), "sleeps") as sleeper:
        for command in ["attach", "detach"] * 5:
            daemon.ctl(command, waiter.pid)
            daemon.ctl(command, sleeper.pid)
        finish(waiter)
        sleeper.terminate()
        # On arm64 a sleep starts anew, so it may only last longer.
        assert -10**8 < int(sleeper.stdout.read()) < (10**8 if IS_X86 else 10**12)


@pytest.mark.parametrize("scenario", ["computes", "waits_in_epoll"])
def test_the_program_survives_a_kill_of_memprofctl_at_any_step(daemon, work, scenario):
    def attach_and_die(pid, step):
        return run("strace", "-o", work / "trace", "-e", "ptrace", "-e",
                   f"inject=ptrace:signal=KILL:when={step}", MEMPROFCTL, "attach", pid,
                   env=daemon.env, status=None).returncode

    with running(program(), scenario) as process:
        assert attach_and_die(process.pid, 65535) == 0
    steps = (work / "trace").read_text().count("ptrace(")
    # Between the first two steps, the kernel makes epoll_wait fail as after any debugger's stop.
    first = 1 if scenario == "computes" else 5
    for step in {*range(first, 14), *range(14, steps, steps // 8), *range(steps - 9, steps - 1)}:
        with running(program(), scenario) as process:
            status = attach_and_die(process.pid, step)
            assert status != 0 or step >= 14
            if scenario == "computes":
                process.terminate()
            finish(process)


@pytest.mark.parametrize("scenario, reason", [
    ("in_loader", "inside the dynamic loader"), ("in_handler", "in a signal handler"),
    ("in_allocator", "inside the allocator"), ("filtered", "seccomp filter of its own")])
def test_it_refuses_where_it_could_do_harm(daemon, scenario, reason):
    with running(program(), scenario) as process:
        assert reason in daemon.ctl("attach", process.pid, "--wait=50ms", status=1).stderr
        assert "memprofd" not in pathlib.Path(f"/proc/{process.pid}/maps").read_text().replace(
            str(program()), "")
        assert advance(process) == "out"
        daemon.ctl("attach", process.pid, status=int(scenario == "filtered"))
        finish(process)


def test_it_refuses_what_it_cannot_reach(daemon, work):
    with running(program("-static"), "rounds") as process:
        assert "statically linked" in daemon.ctl("attach", process.pid, status=1).stderr
    with running(program(), "rounds", env=IDLE.env(daemon)) as process:
        assert "cannot be switched off" in daemon.ctl("detach", process.pid, status=1).stderr
    with running(program(), "rounds") as process:
        assert "does not have the runtime" in daemon.ctl("detach", process.pid, status=1).stderr
        assert "no permission" in run(shutil.copy(MEMPROFCTL, work), "attach", process.pid,
                                      env=daemon.env, user=65534, status=1).stderr
        assert advance(process) == process.stage
    assert "no program runs" in daemon.ctl("attach", process.pid, status=1).stderr
    assert "give the pid" in daemon.ctl("attach", "api", status=2).stderr


def test_in_a_container_that_has_neither_the_runtime_nor_the_socket(daemon, work):
    root = work / "root"
    for library in [word for word in run("ldd", program()).stdout.split() if word[0] == "/"]:
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    shutil.copy(program(), root / "app")
    (root / "proc").mkdir()
    with running("unshare", "--mount", "--pid", "--net", "--kill-child", f"--root={root}",
                 "--mount-proc", "--setuid=65534", "/app", "contained",
                 stderr=subprocess.DEVNULL) as process:
        pid = int(pathlib.Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
        try:
            assert not pathlib.Path(f"/proc/{pid}/root{RUNTIME}").exists()
            for service in ("first", "second"):
                check_one_round(daemon, process, pid, service)
            assert len(os.listdir(f"/proc/{pid}/fd")) == 3
        finally:
            os.kill(pid, signal.SIGKILL)
    assert {(row["pid"], row["uid"]) for row in daemon.json("processes")["rows"]} == {(pid, 65534)}


def test_libraries_that_an_upgrade_has_replaced(daemon, work):
    libc = next(word for word in run("ldd", program()).stdout.split() if "/libc.so" in word)
    with running(program(), "rounds", env={
            "LD_LIBRARY_PATH": str(pathlib.Path(shutil.copy(libc, work)).parent)}) as process:
        (work / "libc.so.6").unlink()
        for service in ("first", "second"):
            daemon.ctl("attach", process.pid, "--service", service, "--sample", "all")
            advance(process)
            daemon.ctl("detach", process.pid)
            assert len(rows_at(daemon.query("--service", service), "make_kept")) == 1
