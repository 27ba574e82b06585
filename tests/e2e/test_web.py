"""memprofctl web: who gets an answer, and the page itself in Chromium."""
import contextlib
import http.client
import pathlib
import re
import urllib.parse

import pytest

from support import llvm, shop, wire
from support.profiles import MINUTE, ODD_NAMES, Binary, Process, minutes_ago, settle, touched
from support.programs import build
from support.waiting import wait_for
from support.web import drive, serving


def fetch(url, path, method="GET", **headers):
    with contextlib.closing(http.client.HTTPConnection(urllib.parse.urlsplit(url).netloc)) as link:
        link.request(method, path, headers=headers)
        response = link.getresponse()
        response.body = response.read().decode()
        return response


def test_only_the_printed_address_answers(daemon):
    with serving(daemon) as url, serving(daemon) as other:
        port, prefix = re.fullmatch(r"http://127\.0\.0\.1:(\d+)(/[0-9a-f]{32}/)", url).groups()
        listening = [line.split()[1] for line in open("/proc/net/tcp") if " 0A " in line]
        assert [each for each in listening if each.endswith(f":{int(port):04X}")] == [
            f"0100007F:{int(port):04X}"]
        page = fetch(url, prefix)
        assert page.status == 200 and "<title>memprofd" in page.body
        assert "default-src 'none'" in page.getheader("Content-Security-Policy")
        assert fetch(url, prefix + "v1/status", Host="localhost:9").status == 200
        assert fetch(url, prefix + "v1/query?by=x").status == 400
        assert fetch(url, prefix + "web/nope.js").status == 404
        for path in ["/", "/v1/status", prefix[:-2] + "/v1/status", prefix[:-1] + "0/v1/status",
                     urllib.parse.urlsplit(other).path + "v1/status"]:
            assert fetch(url, path).status == 403, path
        assert fetch(url, prefix + "v1/status", Host="example.com").status == 403
        assert fetch(url, prefix + "v1/symbols", "POST").status in (405, 501)
        assert "another --port" in daemon.ctl("web", "--port", port, status=1).stderr
        daemon.stop()
        gone = fetch(url, prefix + "v1/status")
        assert gone.status == 502 and "memprofd &" in gone.body
    assert "memprofd &" in daemon.ctl("web", status=1).stderr


def test_the_browser_is_not_given_the_token_as_an_argument(daemon, work):
    (work / "xdg-open").write_text(f'#!/bin/sh\nprintf %s "$*" >{work}/arguments\n')
    (work / "xdg-open").chmod(0o755)
    (work / "arguments").touch()
    desktop = {"DISPLAY": ":none", "PATH": str(work), "XDG_RUNTIME_DIR": str(work)}
    with serving(daemon, "--service", "a b", env=desktop) as url:
        file = pathlib.Path(wait_for((work / "arguments").read_text))
        assert url.endswith("/?service=a%20b") and url in file.read_text()
        assert file.stat().st_mode & 0o077 == 0
    assert not file.exists()


def send_release(daemon, version, parses, renders):
    """Eight minutes of a process, which then exits."""
    binary = Binary("main", "serve", "parse", "render", "cache", "leak", f"version{version}")
    start = minutes_ago(30)
    process = Process(daemon, binary, "api", labels={"version": str(version)}, started_ms=start,
                      tags=wire.NAMES, histograms=True)
    process.report(process.at(("cache", "main"), allocated=(1, 4096), live=(1, 4096),
                              held=touched(1, 4096, 10**6, 1)), time_ms=start)
    for minute in range(8):
        count = parses[minute % 2]
        process.report(
            process.at(("parse", "serve", "main"), allocated=(count, count * 1024),
                       freed=touched(count, 1024, 1, 9000, histogram=[5, 1, 3])),
            process.at(("render", "serve", "main"), allocated=(1, renders),
                       freed=touched(1, renders, 1000, renders)),
            process.at(("leak", "main"), allocated=(1, 512), live=(minute + 1, 512 * (minute + 1))),
            time_ms=start + minute * MINUTE)
    process.store(wire.status(wire.GOODBYE), time_ms=start + 7 * MINUTE)


@pytest.mark.release_only
def test_the_page(daemon, new_daemon):
    send_release(daemon, 1, parses=(4, 3), renders=512)
    send_release(daemon, 2, parses=(3, 3), renders=2048)
    binary = Binary(*ODD_NAMES)
    for name in ODD_NAMES:
        process = Process(daemon, binary, name, labels={"odd": name})
        process.store(process.churn(name, 1, 1024)).close()
    with serving(daemon) as url, serving(new_daemon().start()) as empty_url:
        drive("scenario.mjs", url, empty_url)


@pytest.fixture
def stocked(daemon):
    """The shop, a steady program, a real one in C++, and one with more leaks than a table shows."""
    names = [f"site_{number}" for number in range(150)]
    many = Process(daemon, Binary(*names), "many", started_ms=minutes_ago(30))
    for step in range(1, 9):
        many.report(*(many.at(name, allocated=(1, 1 + number), live=(step, step * (1 + number)))
                      for number, name in enumerate(names)),
                    time_ms=many.started_ms + step * MINUTE)
    daemon.ctl("run", "--service", "names", "--sample", "all", "--", build("names.cpp"))
    daemon.running = [many.store(time_ms=many.started_ms + 8 * MINUTE), *shop.fill(daemon),
                      shop.run_steady(daemon, 40)]
    settle(daemon)
    return daemon


@pytest.mark.release_only
def test_jobs(stocked, work):
    program = llvm.instrumented("hints.cpp")
    stocked.ctl("import", "--binary", program, llvm.profile(program, work / "raw"))
    with serving(stocked) as url:
        try:
            drive("jobs.mjs", url, stocked.process.pid)
        finally:
            stocked.kill()


@pytest.mark.release_only
def test_keyboard_and_contrast(stocked):
    with serving(stocked) as url:
        drive("access.mjs", url)
