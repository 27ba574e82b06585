"""What Prometheus alerts on, and the ways in which scrapers ask."""
import concurrent.futures
import json
import re
import signal
import subprocess
import time

import pytest

from support import wire
from support.fleet import READ_TOKEN, drain
from support.paths import MEMPROFCTL, ROOT
from support.profiles import MINUTE, Binary, Process, minutes_ago
from support.programs import run
from support.traffic import HOUR
from support.viewers import metrics, pprof, top
from support.waiting import wait_for

pytestmark = pytest.mark.threaded

APP = Binary("main", "leak", "cache", "parse")
RULES = ROOT / "docs/prometheus-rules.yml"


def by_service(daemon, name, kind=',kind="heap"'):
    pattern = f'memprofd_service_{name}{{service="(.*)"{kind}}}'
    return {found[1]: float(value) for key, value in metrics(daemon).items()
            if (found := re.fullmatch(pattern, key))}


def leaking(daemon, service, per_second, points=20, step=MINUTE, **options):
    born = minutes_ago(0) - points * step
    process = Process(daemon, APP, service, started_ms=born, **options)
    for point in range(points):
        size = per_second * step // 1000 * point
        process.report(process.at("leak", live=(point, size, point, 0, size * 1000)),
                       process.at("cache", allocated=(1, 1, 1), live=(1, 10**8)),
                       time_ms=born + point * step)
    process.sync()
    return process


def test_a_services_leak_rate_is_the_sum_over_its_running_processes(new_daemon):
    daemon = new_daemon().start()
    kept = [leaking(daemon, "api", 10), leaking(daemon, "api", 30), leaking(daemon, "steady", 0),
            leaking(daemon, "sampled", 5000, sample_bytes=1000), leaking(daemon, "young", 9, 2)]
    for service in ["api", "ended"]:
        leaking(daemon, service, 1000).store(wire.status(wire.GOODBYE))
    assert not by_service(daemon, "leak_bytes_per_second"), "the first scrape must not wait"
    assert wait_for(lambda: by_service(daemon, "leak_bytes_per_second")) == pytest.approx(
        {"api": 40, "steady": 0, "sampled": 5000})
    error = daemon.json("growth", "--service", "sampled")["rows"][0]["growth"]["standard_error"]
    assert error > 0 and by_service(daemon, "leak_standard_error_bytes_per_second") == \
        pytest.approx({"api": 0, "steady": 0, "sampled": error})
    assert not by_service(daemon, "leak_bytes_per_second", ',kind="mmap"') and kept


@pytest.mark.release_only
def test_the_leak_rate_is_renewed(new_daemon):
    daemon = new_daemon("--window", "100ms").start()
    process = Process(daemon, APP, "api", started_ms=wire.now_ms())

    def rate():
        process.store(process.at("leak", live=(1, wire.now_ms() % 10**9)))
        return by_service(daemon, "leak_bytes_per_second").get("api")

    assert wait_for(rate) == pytest.approx(1000, rel=0.5)
    process.store(wire.status(wire.GOODBYE))
    wait_for(lambda: not by_service(daemon, "leak_bytes_per_second"))


@pytest.mark.release_only
def test_a_collector_adds_up_its_hosts(fleet):
    collector = fleet.collector(tls=False)
    hosts = [fleet.host(name, collector.url).start() for name in "ab"]
    kept = [leaking(host, "api", 100, 6, HOUR) for host in hosts]
    drain(*hosts)
    assert wait_for(lambda: by_service(collector, "leak_bytes_per_second")) == \
        pytest.approx({"api": 200}, rel=0.1) and kept
    assert " 200 " in run("curl", "-sI", "-H", f"Authorization: Bearer {READ_TOKEN}",
                          f"{collector.url}/debug/pprof/heap").stdout


@pytest.mark.release_only
def test_only_a_killed_process_is_an_unclean_exit(daemon):
    daemon.ctl("run", "--service", "failed", "--", "false", status=1)
    with subprocess.Popen([MEMPROFCTL, "run", "--service", "killed", "--", "cat"],
                          stdin=subprocess.PIPE, env=daemon.env):
        (row,) = wait_for(lambda: daemon.json("processes", "--service", "killed")["rows"])
        assert not by_service(daemon, "last_unclean_exit_time_seconds", "")
        before = int(time.time())
        run("kill", f"-{signal.SIGKILL:d}", row["pid"])
    times = wait_for(lambda: by_service(daemon, "last_unclean_exit_time_seconds", ""))
    assert list(times) == ["killed"] and before - 1 <= times["killed"] <= time.time()


@pytest.mark.release_only
def test_the_rules_fire_when_they_should_and_name_real_metrics(daemon):
    run("promtool", "test", "rules", ROOT / "tests/e2e/prometheus-rules-test.yml")
    served = re.findall(r"^# TYPE (\w+)", daemon.http("/metrics").body.decode(), re.M)
    assert set(re.findall(r"memprofd_\w+", RULES.read_text())) <= set(served)


@pytest.fixture
def app(daemon):
    process = Process(daemon, APP, "api")
    return process.store(process.churn(("parse", "main"), 3, 100),
                         process.at(("cache", "main"), allocated=(2, 80), live=(2, 80)))


@pytest.mark.parametrize("route, default", [("heap?gc=1&debug=0", "inuse_space"),
                                            ("allocs?seconds=0", "alloc_space")])
def test_both_of_gos_routes(daemon, app, work, route, default):
    (path := work / "profile").write_bytes(daemon.http(f"/debug/pprof/{route}").body)
    assert f"Type: {default}" in pprof(path, "-top")
    assert top(path, "inuse_space") == (80, {"cache": 80})


def test_debug_gives_gos_text(daemon, app, work):
    text = daemon.http("/debug/pprof/heap?debug=1").body.decode()
    assert text.startswith("heap profile: 2: 80 [5: 380] @ heapprofile\n2: 80 [2: 80] @ 0x")
    assert re.findall(r"^#\t0x\w+\t(\w+)", text, re.M) == ["cache", "main", "parse", "main"]
    (path := work / "profile").write_text(text)
    assert (top(path, "inuse_space")[0], top(path, "alloc_space")[0]) == (80, 380)
    for wrong in ["debug=1&seconds=1", "seconds=-1", "seconds=241", "seconds=1s", "debug=x"]:
        response = daemon.http(f"/debug/pprof/heap?{wrong}")
        assert response.status == 400 and json.loads(response.body)["hint"]


def ask(daemon, target, method="GET"):
    connection = daemon.connect("control.sock")
    connection.sendall(f"{method} {target} HTTP/1.0\r\n\r\n".encode())
    return connection


def test_seconds_gives_the_change_and_keeps_no_thread(daemon, app, work):
    waiting = [ask(daemon, "/debug/pprof/heap?seconds=240") for _ in range(6)]
    ask(daemon, "/debug/pprof/heap?seconds=1").close()
    held = 10**6

    # Each step allocates 7 bytes and frees 5, so any number of them gives the same ratio.
    with concurrent.futures.ThreadPoolExecutor() as pool:
        app.store(app.at("leak", allocated=(1, held), live=(1, held)))
        answer = pool.submit(daemon.http, "/debug/pprof/heap?seconds=2")
        while not answer.done():
            held -= 5
            app.store(app.churn(("parse", "main"), 1, 7), app.at("leak", live=(1, held)))
            concurrent.futures.wait([answer], 0.1)
    (path := work / "profile").write_bytes(answer.result().body)
    steps = top(path, "alloc_objects")[0]
    assert steps > 0 and top(path, "alloc_space")[1] == {"parse": 7 * steps}
    assert top(path, "inuse_space")[1] == {"leak": -5 * steps}
    assert "Duration: " in pprof(path, "-raw")
    daemon.stop()
    assert all(each.recv(4096)[9:12] != b"200" for each in waiting)


@pytest.mark.parametrize("target, status", [("/debug/pprof/heap?debug=1", 200), ("/", 200),
                                            ("/none", 404), ("/v1/backup", 405)])
def test_head_has_the_length_and_no_body(daemon, app, target, status):
    head, body = ask(daemon, target, "HEAD").makefile("rb").read().split(b"\r\n\r\n")
    assert (int(head.split()[1]), body) == (status, b"")
    assert f"Content-Length: {len(daemon.http(target).body)}".encode() in head.split(b"\r\n")
