"""memprofctl run, on unmodified programs."""
import os
import signal
import socket

import pytest
from support.paths import LIB, MEMPROFCTL, PROGRAMS
from support.programs import run
from support.runtime import (JEMALLOC, build_counting, build_plain, finish, functions, started,
                             total_at)
from support.waiting import wait_for

EVERY_ALLOCATION = ("run", "--sample", "all", "--")


def processes(daemon):
    return daemon.json("processes", "--limit", 0)["rows"]


def modules(row):
    return {frame["module"].split(".so")[0] for frame in row["frames"] if frame["module"]}


def ask_socket(path, request):
    """The whole reply, or None while nothing listens."""
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(str(path)):
            return None
        connection.sendall(request)
        return connection.makefile("rb").read()


def test_sqlite3_has_whole_stacks_through_its_library(daemon):
    workload = (PROGRAMS / "workload.sql").read_text().replace("300000", "20000")
    result = daemon.ctl("run", "--service", "db", "--sample", "16KiB", "--", "sqlite3", ":memory:",
                        input=workload)
    assert (result.stdout, result.stderr) == (run("sqlite3", input=workload).stdout, "")
    answer = daemon.query("--service", "db")
    assert answer["total"]["alloc_bytes"] > 1 << 20
    assert all(not row["cut"] and "__libc_start_main" in functions(row)[-2]
               for row in answer["rows"])
    assert any("sqlite3_step" in functions(row) for row in answer["rows"][:3])
    assert modules(answer["rows"][0]) == {"libsqlite3", "sqlite3", "libc"}


PYTHON_PROGRAM = """
import concurrent.futures, json, multiprocessing, subprocess, zlib
def work(n):
    return len(zlib.decompress(zlib.compress(json.dumps(list(range(n))).encode())))
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    print(sum(pool.map(work, range(1000, 1040))), len(bytearray(1234567)))
print(subprocess.run(["sort"], input="b\\na\\n", text=True, capture_output=True).stdout, flush=True)
child = multiprocessing.get_context("fork").Process(
    target=lambda: print(work(10), len(bytearray(7654321))))
child.start()
child.join()
"""


@pytest.mark.release_only
def test_python3_with_threads_and_subprocesses(daemon):
    command = "/usr/bin/python3", "-c", PYTHON_PROGRAM
    result = daemon.ctl(*EVERY_ALLOCATION, *command)
    assert (result.stdout, result.stderr) == (run(*command).stdout, "")
    found = sorted((each["service"], each["state"]) for each in processes(daemon))
    assert found == [("python3", "exited"), ("python3", "exited"), ("sort", "exited")]
    rows = daemon.json("query", "--service", "python3", "--limit", 30)["rows"]
    assert {1234568, 7654322} <= {row["mib"]["MaxSize"] for row in rows}
    assert any("libz" in modules(row) and "start_thread" in functions(row) for row in rows)


@pytest.mark.release_only
@pytest.mark.parametrize("sample", ["all", "4KiB"])
def test_debians_programs_work_over_the_heap_and_functions_that_count_accesses(daemon, sample):
    """One instrumented library is enough to turn those on for a whole program."""
    library = build_counting("touching.c", "-shared", "-fPIC")
    script = f"""
        seq 20000 | sort -r | sort -n | awk '{{ printf "%5d %.2f %s\\n", $1, $1 / 3, $0 }}' | md5sum
        printf '%s %.*s %Lf %%\\n' a 2 bcd 1.5; sqlite3 :memory: "select printf('%s', 1.5)"
        perl -e 'my %h = map {{ $_ => "x" x $_ }} 1..2000; print length join "", values %h'
        /usr/bin/python3 -c '{PYTHON_PROGRAM}'
    """
    result = daemon.ctl("run", "--sample", sample, "bash", "-ec", script,
                        env={"LD_PRELOAD": f"{LIB}/libmemprofd_rt_libc.so {library}"})
    assert (result.stdout, result.stderr) == (run("bash", "-ec", script, env=daemon.env).stdout, "")
    assert daemon.json("query", "--service", "perl", "--by",
                       "accesses")["rows"][0]["accesses"] > 10000


@pytest.mark.release_only
@pytest.mark.parametrize("sample", ["all", "512KiB"])
def test_redis_serves_and_saves_over_jemalloc(daemon, work, sample):
    path = work / "redis.sock"
    with started(MEMPROFCTL, "run", "--sample", sample, "--interval", "50ms", "--", "redis-server",
                 "--port", 0, "--unixsocket", path, "--dir", work, "--logfile", work / "log",
                 "--io-threads", 2, env=daemon.env) as server:
        def ask(*words):
            return run("redis-cli", "-s", path, *words, status=None).stdout.strip()

        wait_for(lambda: ask("ping") == "PONG")
        assert "jemalloc" in ask("info", "memory")
        ask("eval", "for i = 1, 500 do redis.call('set', i, string.rep('x', 50000)) end", 0)
        ask("bgsave")
        wait_for((work / "dump.rdb").exists)
        assert ask("strlen", 500) == "50000"
        wait_for(lambda: daemon.json("query")["total"]["live_bytes"] > 10e6)
        server.terminate()
        assert server.wait(60) == 0
    assert [each["state"] for each in processes(daemon)][-1] == "exited"
    assert any("aeMain" in functions(row) for row in daemon.json("query")["rows"])


@pytest.mark.release_only
def test_nginx_serves_from_workers_and_reloads(daemon, work):
    temporary = "".join(f"{kind}_temp_path {work}/{kind};"
                        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (work / "nginx.conf").write_text(
        f"daemon off; worker_processes 2; pid {work}/pid; events {{}} http {{ access_log off;"
        f"{temporary} server {{ listen unix:{work}/http.sock; return 200 $pid; }} }}")

    def worker():
        reply = ask_socket(work / "http.sock", b"GET / HTTP/1.0\r\n\r\n")
        return reply and int(reply.split()[-1])

    with started(MEMPROFCTL, *EVERY_ALLOCATION, "nginx", "-e", work / "log", "-c",
                 work / "nginx.conf", env=daemon.env) as server:
        first = wait_for(worker)
        server.send_signal(signal.SIGHUP)
        wait_for(lambda: not os.path.exists(f"/proc/{first}"))
        second = wait_for(worker)
        server.send_signal(signal.SIGQUIT)
        assert server.wait(60) == 0
    found = processes(daemon)
    assert [(each["service"], each["exit_status"]) for each in found] == [("nginx", 0)] * 5
    assert {first, second} < {each["pid"] for each in found}
    assert any("ngx_http_create_request" in functions(row) for row in daemon.query()["rows"])


@pytest.mark.release_only
def test_git_commits_packs_and_clones(daemon, work):
    script = """
        git init -q one; cd one; seq 5000 > numbers; git add numbers
        git -c user.name=test -c user.email=test@example.org commit -q -m first
        git gc -q; cd ..; git clone -q --no-local one two; git -C two fsck; tail -n 1 two/numbers
    """
    result = daemon.ctl(*EVERY_ALLOCATION, "sh", "-ec", script, cwd=work,
                        env={"HOME": str(work), "PATH": "/usr/bin:/bin"})
    assert (result.stdout, result.stderr) == ("5000\n", "")
    found = processes(daemon)
    assert sum(each["service"] == "git" for each in found) >= 10
    assert {each["state"] for each in found} <= {"exited", "replaced"}


def test_a_cxx_program_that_throws(daemon):
    assert daemon.ctl(*EVERY_ALLOCATION,
                      build_plain("throwing.cpp")).stdout.startswith("1000 caught")
    assert total_at(daemon.query(), "__cxa_allocate_exception") == 1001


def test_names_and_options_reach_the_runtime_as_options_or_variables(daemon):
    labels = {"a": "1,b=2 \\", "c": "'\""}
    daemon.ctl("run", "--service", "x y", "--sample", "4k",
               *(f"--label={key}={value}" for key, value in labels.items()), "true")
    daemon.ctl("run", "true", env={"MEMPROFD_SERVICE": "from variables", "MEMPROFD_SAMPLE": "all"})
    daemon.ctl("run", "true")
    assert {each["service"]: (each["sample_bytes"], each["labels"])
            for each in processes(daemon)} == {
        "x y": (4096, labels), "from variables": (0, {}), "true": (512 << 10, {})}


@pytest.mark.parametrize("arguments, words", [
    ([], "no command"), (["--sample", "0", "true"], "not valid for sample"),
    (["--interval", "soon", "true"], "not valid for interval"),
    (["--label", "a", "true"], "label")])
def test_wrong_usage_runs_nothing(daemon, arguments, words):
    assert words in daemon.ctl("run", *arguments, status=2).stderr


@pytest.mark.parametrize("name", ["LABELS", "SAMPLE", "INTERVAL", "STATS"])
def test_a_wrong_variable_runs_nothing(daemon, name):
    result = daemon.ctl("run", "echo", "ran", env={f"MEMPROFD_{name}": "what"}, status=2)
    assert f"MEMPROFD_{name}" in result.stderr and result.stdout == ""


def test_exit_statuses_and_signals_pass_through(daemon, work):
    daemon.ctl("run", "sh", "-c", "exit 42", status=42)
    daemon.ctl("run", "sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)
    assert "cannot run" in daemon.ctl("run", work / "missing", status=127).stderr
    daemon.ctl("run", daemon.config, status=126)
    script = "trap 'exit 9' TERM; echo ready; while sleep 0.01; do :; done"
    with started(MEMPROFCTL, "run", "sh", "-c", script, env=daemon.env) as process:
        assert process.stdout.readline() == b"ready\n"
        process.terminate()
        assert process.wait(60) == 9


def test_the_programs_output_ends_when_it_closes_it(daemon):
    with started(MEMPROFCTL, "run", "sh", "-c", "exec >&-; read x || true",
                 env=daemon.env) as process:
        assert process.stdout.read() == b""
        finish(process)


@pytest.mark.release_only
def test_an_allocator_that_is_preloaded_stays_underneath(daemon):
    result = daemon.ctl(*EVERY_ALLOCATION, build_plain("habits.c"), "mark", 3,
                        env={"LD_PRELOAD": JEMALLOC, "MALLOC_CONF": "stats_print:true"})
    assert result.stderr.count("Begin jemalloc statistics") == 2
    assert total_at(daemon.query(), "make_marked") == 3


@pytest.mark.parametrize("source, flag, words", [
    ("builtin_malloc.c", "-O1", "has a built-in allocator"),
    ("builtin_malloc.c", "-s", "has a built-in allocator"),
    ("builtin_malloc.c", "-static", "is statically linked"),
    ("builtin_malloc.c", "-static-pie", "is statically linked"),
    ("throwing.cpp", "-fsanitize=leak", "has a sanitizer's allocator")])
def test_run_says_where_nothing_can_be_intercepted(daemon, work, source, flag, words):
    program = build_plain(source, flag)
    (work / "script").write_text(f"#!/usr/bin/env {program.name}\n")
    (work / "script").chmod(0o755)
    env = {"PATH": f"{program.parent}:/usr/bin", "LSAN_OPTIONS": "allocator_may_return_null=1"}
    plain = run(program, env={**daemon.env, **env}, status=None)
    for command in program, program.name, work / "script":
        result = daemon.ctl("run", command, env=env, status=plain.returncode)
        assert result.stdout == plain.stdout
        assert f"{program} {words}, so nothing can be intercepted\nhint: " in result.stderr
    listed = [each["gaps"] for each in processes(daemon) if each["service"] != "env"]
    assert listed == [["allocator"]] * 3 * ("built-in" in words)
