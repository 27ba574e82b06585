"""Records what a release stores and sends, for tests/e2e/test_releases.py to replay.

Usage: PYTHONPATH=tests/e2e python3 tests/releases/record.py PREFIX tests/releases/VERSION

PREFIX is where the release is installed. Record a release once, and never edit its files.
"""
import contextlib
import gzip
import http.server
import json
import os
import pathlib
import select
import shutil
import socket
import sys
import tempfile
import threading
import urllib.request

from support import daemon as daemons
from support import wire
from support.fleet import Fleet, configure, drain
from support.paths import PROGRAMS
from support.programs import run
from support.traffic import DAY, HOUR, MINUTE, Sender
from support.waiting import wait_for

PREFIX, OUT = (pathlib.Path(each).resolve() for each in sys.argv[1:])
WORK = pathlib.Path(tempfile.mkdtemp(prefix="memprofd-"))
daemons.MEMPROFD, daemons.MEMPROFCTL = PREFIX / "bin/memprofd", PREFIX / "bin/memprofctl"
NOW = wire.now_ms()
REPORTS = [
    "query", "query --group function", "query --group host", "query --group build", "services",
    "labels", "processes", "stats", "growth --service api", "diff --build b2 --base-build b1",
    f"query --service api --since {(NOW - 9 * HOUR) // 1000} --until {(NOW - HOUR) // 1000}",
    f"query --by live-bytes --until {(NOW - 4 * MINUTE) // 1000}",
    *(f"timeline --by {metric} --since {(NOW - span) // 1000} --until {(NOW - MINUTE) // 1000}"
      for metric in ("live-bytes", "allocs") for span in (20 * MINUTE, 12 * DAY)),
]
made = []


def new_daemon(*options):
    made.append(daemons.Daemon(WORK / f"daemon{len(made)}", *options))
    return made[-1]


def save(name, content):
    (OUT / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


def answers(daemon):
    wait_for(lambda: not daemon.json("status")["stored"]["pending_addresses"])
    found = {report: daemon.json(*report.split()) for report in REPORTS}
    # An open range ends at the moment of asking.
    for report, answer in found.items():
        for side in (answer, answer.get("base")):
            if side and "--until" not in report:
                del side["range"]["until"]
    return found


def profile(program, directory, **variables):
    runtime = shutil.copy(next(PREFIX.rglob("libmemprofd_rt.so")), WORK)
    run(program, "once", env={"LD_PRELOAD": runtime, "MEMPROFD_RUNTIME_DIR": str(directory),
                              "MEMPROFD_SAMPLE": "all", **variables})


def record_wire_session(program, daemon):
    """Passes a real program's messages on to the daemon, and keeps a copy."""
    def carry():
        with listener.accept()[0] as near, daemon.connect() as far:
            while True:
                source = select.select([near, far], [], [])[0][0]
                data, descriptors, *_ = socket.recv_fds(source, 1 << 16, 8)
                if not data:
                    return
                copy.extend(data if source is near else b"")
                socket.send_fds(far if source is near else near, [data], descriptors)

    copy = bytearray()
    listener = socket.create_server(str(WORK / "ingest.sock"), family=socket.AF_UNIX)
    carrier = threading.Thread(target=carry)
    carrier.start()
    profile(program, WORK)
    carrier.join()
    save("session.wire", copy)


def record_spool_file(program):
    (WORK / "spool").mkdir()
    profile(program, WORK / "nowhere", MEMPROFD_SPOOL_DIR=str(WORK / "spool"))
    save("spool", next((WORK / "spool").iterdir()).read_bytes())


def recording_proxy(url, requests):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            reply = urllib.request.urlopen(
                urllib.request.Request(url + self.path, body, dict(self.headers))).read()
            requests.append({"path": self.path, "body": body.hex(), "reply": json.loads(reply),
                             "content_type": self.headers["Content-Type"]})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(reply)

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def send_history(host):
    """Two builds over ten days, with rows of every resolution, and a sampled service."""
    for build, ages in ((1, [10 * DAY, 9 * DAY, 2 * DAY]),
                        (2, [DAY, 8 * HOUR, 3 * HOUR, *range(12 * MINUTE, 0, -MINUTE)])):
        sender = Sender(host, 8, depth=3, service="api", build_id=bytes([0xb0 + build]) * 20,
                        labels={"version": f"1.{build}"}, started_ms=NOW - ages[0]).connect()
        for live, age in enumerate(ages, 1):
            sender.store(live, live=1000 * live, time_ms=NOW - age)
        sender.store(ending=wire.GOODBYE, time_ms=NOW - ages[-1]).close()
    sampled = Sender(host, 1, service="sampled", sample_bytes=4096, started_ms=NOW - HOUR).connect()
    sampled.report(sampled.record(1, (64, 4096, 1, 4032, 4032 * 64**2), None,
                                  (64, 4096, 1, 4032, 4032 * 64**2)),
                   wire.status(wire.EXEC), time_ms=NOW - 2 * MINUTE)
    sampled.sync()


def main():
    OUT.mkdir()
    program, requests, fleet = WORK / "service", [], Fleet(WORK, new_daemon)
    run("gcc", "-g", "-O1", f"-ffile-prefix-map={PROGRAMS}=.", "service.c", "-o", program,
        cwd=PROGRAMS)
    collector = fleet.collector(tls=False)
    host = fleet.host("web1", recording_proxy(collector.url, requests)).start()
    send_history(host)
    record_wire_session(program, host)
    record_spool_file(program)
    drain(host)
    expected = {"time_ms": wire.now_ms(), "collector": answers(collector)}
    save("fleet.json", json.dumps(requests).encode())
    host.stop()
    collector.stop()
    # This stays in the host's outbox.
    configure(host, upstream=collector.url).start()
    Sender(host, service="late", started_ms=NOW).connect().store(7, ending=wire.GOODBYE)
    expected["host"] = answers(host)
    host.stop()
    for name, daemon in (("host", host), ("collector", collector)):
        assert not os.path.getsize(f"{daemon.database}-wal")
        save(f"{name}.db", daemon.database.read_bytes())
    save("answers.json", json.dumps(expected).encode())


if __name__ == "__main__":
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, WORK)
        cleanup.callback(lambda: [daemon.stop() for daemon in made])
        main()
