"""memprofctl doctor finds each fault, and none where there is none."""
import json
import os
import random
import shutil
import signal
import subprocess

import pytest
from support.paths import MEMPROFCTL
from support.programs import build, build_id, run
from support.runtime import JEMALLOC, build_counting, build_plain, flags
from support.waiting import wait_for


def checks(daemon, *arguments, status=0):
    answer = json.loads(daemon.ctl("doctor", "--json", *arguments, status=status).stdout)
    assert answer["ok"] == (status == 0)
    assert all((each["result"] == "ok") == (each["fix"] is None) for each in answer["checks"])
    return {each["check"]: each for each in answer["checks"]}


def faults(found):
    return {name: each["result"] for name, each in found.items() if each["result"] != "ok"}


def test_a_sound_set_up_passes_every_check(daemon):
    program = build_counting("words.c")
    found = checks(daemon, program)
    assert list(found) == ["ingest socket", "control socket", "daemon", "runtime", "program",
                           "build id",
                           "debug information", "frame pointers", "allocator", "access counts"]
    assert faults(found) == {}
    assert found["build id"]["finding"] == build_id(program)
    assert (found["frame pointers"]["finding"],
            found["access counts"]["finding"]) == ("kept", "compiled in")


def test_no_daemon(new_daemon):
    result = new_daemon().ctl("doctor", status=1)
    assert "failed   daemon             no daemon is listening on" in result.stdout
    assert "fix: start one with 'memprofd &'" in result.stdout


@pytest.mark.release_only
def test_a_frozen_daemon(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    assert faults(checks(daemon, status=1)) == {"daemon": "failed"}


def test_socket_permissions(daemon):
    control = daemon.runtime_dir / "control.sock"
    control.chmod(0o666)
    assert "every user" in checks(daemon)["control socket"]["finding"]
    control.chmod(0)
    # Root may connect to anything, unless it gives that up.
    plain = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    result = run(*plain, MEMPROFCTL, "doctor", env=daemon.env, status=1)
    assert "failed   control socket     cannot connect to" in result.stdout
    assert "fix: add your user to the socket's group" in result.stdout


@pytest.mark.parametrize("more, check, result, fix", [
    (["-Wl,--build-id=none"], "build id", "warning", "-Wl,--build-id"),
    (["-g0"], "debug information", "warning", "compile with -g"),
    (["-fno-asynchronous-unwind-tables"], "frame pointers", "warning",
     "-fasynchronous-unwind-tables"),
    (["-static"], "allocator", "failed", "link it dynamically")])
def test_each_fault_of_a_program_has_its_fix(daemon, more, check, result, fix):
    found = checks(daemon, build_plain("words.c", *more), status=int(result == "failed"))
    assert faults(found) == {check: result} and fix in found[check]["fix"]


def test_builds_with_access_counts_have_faults_of_their_own(daemon):
    assert faults(checks(daemon, build_counting("words.c", "-fomit-frame-pointer"))) == {
        "frame pointers": "warning"}
    late = build("runtime/words.c", "-w", f"-l:{JEMALLOC}", *flags("--compile", "--link"),
                 compiler="clang-22")
    assert "ahead of the runtime" in checks(daemon, late)["allocator"]["finding"]
    llvm = build("runtime/words.c", "-w", "-fmemory-profile", compiler="clang-22")
    assert "flags --link" in checks(daemon, llvm)["allocator"]["fix"]


def test_allocators_and_debug_files_are_found(daemon, work):
    assert JEMALLOC in checks(daemon, "redis-server")["allocator"]["finding"]
    assert "built-in" in checks(daemon, build_plain("builtin_malloc.c"),
                                status=1)["allocator"]["finding"]
    program = shutil.copy(build_plain("words.c"), work)
    run("objcopy", "--only-keep-debug", program, work / "words.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={work}/words.debug", program)
    found = checks(daemon, program)
    assert found["debug information"]["finding"] == f"in {work}/words.debug"
    assert found["frame pointers"]["finding"].startswith("omitted")


def test_files_that_are_missing_or_damaged(daemon, work):
    file = work / "damaged\x1b"
    assert "cannot find" in checks(daemon, file, status=1)["program"]["finding"]
    for content in b"", b"#!", b"#!/usr/bin/env -S", f"#!{file}".encode(), b"\x7fELF":
        file.write_bytes(content)
        assert "\x1b" not in daemon.ctl("doctor", file, status=1).stdout
    whole, dice = build_plain("words.c", "-g0").read_bytes(), random.Random(1)
    for _ in range(20):
        damaged = bytearray(whole)
        for _ in range(300):
            damaged[dice.randrange(64, len(whole))] = dice.randrange(256)
        file.write_bytes(damaged)
        assert daemon.ctl("doctor", file, status=None).returncode in (0, 1)


def test_a_running_process_and_the_switch_of_its_language(daemon):
    python = ["/usr/bin/python3", "-c", "print(flush=True); input()"]
    profiled = [MEMPROFCTL, "run", "--service", "script", "--"]
    for command, env, expected in [
            (python, {}, {"process": "failed", "language": "warning"}),
            (profiled + python, {}, {"language": "warning"}),
            (profiled + python, {"PYTHONMALLOC": "malloc"}, {})]:
        with subprocess.Popen(command, env={**daemon.env, **env}, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            pid = process.pid if command is python else wait_for(lambda: [
                row["pid"] for row in daemon.json("processes")["rows"] if not row["ended"]])[0]
            found = checks(daemon, pid, status=int("process" in expected))
            process.communicate(b"\n")
        found.pop("debug information")
        assert faults(found) == expected
        assert "PYTHONMALLOC=malloc" in found["language"]["fix" if expected else "finding"]
        assert command is python or "service script" in found["reports"]["finding"]
    assert "No such process" in checks(daemon, pid, status=1)["process"]["finding"]
