"""Real programs that confine their workers run as usual under `run`, and are profiled."""
import os
import re
import shlex
import shutil
import socket

import pytest
from support.paths import BUILD, MEMPROFCTL, SERVERS
from support.programs import run
from support.runtime import started
from support.waiting import wait_for

pytestmark = [pytest.mark.release_only, pytest.mark.as_root]

NOBODY = 65534
samples = pytest.mark.parametrize("sample", ["4KiB", "all"])


def processes(daemon, service):
    daemon.sync()
    return daemon.json("processes", "--service", service, "--limit", 0)["rows"]


def only_child(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as children:
        return int(children.read())


def ask_haproxy(path):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(60)
        if connection.connect_ex(str(path)):
            return None
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return connection.makefile().read().split("\n")[-1]


@samples
def test_haproxys_worker_is_profiled_in_its_chroot(daemon, work, sample):
    (work / "jail").mkdir()
    (work / "haproxy.cfg").write_text(f"""
global
    chroot {work}/jail
    uid {NOBODY}
    gid {NOBODY}
    nbthread 2
    maxconn 100
frontend only
    mode http
    timeout client 60s
    bind unix@{work}/http.sock
    http-request return status 200 content-type text/plain string served
""")
    with started(MEMPROFCTL, "run", "--service", "proxy", "--sample", sample, "--",
                 SERVERS / "haproxy", "-W", "-db", "-f", work / "haproxy.cfg",
                 env=daemon.env) as process:
        try:
            wait_for(lambda: process.poll() is not None or ask_haproxy(work / "http.sock"))
            worker = only_child(only_child(process.pid))
            assert os.readlink(f"/proc/{worker}/root") == f"{work}/jail"
            assert len(os.listdir(f"/proc/{worker}/task")) == 2
            assert {ask_haproxy(work / "http.sock") for _ in range(50)} == {"served"}
        finally:
            process.terminate()
            status = process.wait(60)
    assert status in (0, 143, -15)
    (row,) = [row for row in processes(daemon, "proxy") if row["pid"] == worker]
    assert row["live_bytes"] > 50000 and row["gaps"] == []
    held = daemon.query("--pid", worker)["rows"]
    assert any(frame["module"] == "haproxy" for each in held for frame in each["frames"])


@samples
def test_sshds_sandboxed_child_is_profiled(daemon, work, sample):
    for name in "host", "user":
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", work / name)
    (work / "passwd").write_text("root:*:0:0::/:/bin/sh\n"
                                 f"sshd:*:{NOBODY - 1}:{NOBODY}::/:/bin/false\n"
                                 f"guest:*:{NOBODY}:{NOBODY}::/:/bin/sh\n")
    (work / "sshd_config").write_text(f"HostKey {work}/host\nAuthorizedKeysFile {work}/user.pub\n"
                                      "StrictModes no\nLogLevel DEBUG3\n")
    sshd = shlex.join(map(str, [MEMPROFCTL, "run", "--service", "ssh", "--sample", sample, "--",
                                SERVERS / "sshd", "-i", "-f", work / "sshd_config", "-E",
                                work / "log"]))
    # The users and the directory that sshd needs exist only in its own mount namespace.
    (work / "serve").write_text(f"mount --bind {work}/passwd /etc/passwd && "
                                f"mount -t tmpfs none /run && mkdir /run/sshd && exec {sshd}\n")
    result = run("ssh", "-F", "/dev/null", "-i", work / "user", "-o", "BatchMode=yes",
                 "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
                 "-o", f"ProxyCommand=unshare --mount sh {work}/serve", "guest@nowhere.invalid",
                 "id -u; exit 7", env=daemon.env, status=7)
    assert result.stdout == f"{NOBODY}\n"
    log = (work / "log").read_text()
    assert "attaching seccomp filter program" in log
    child = int(re.search(r"Network child is on pid (\d+)", log)[1])
    (row,) = wait_for(lambda: [row for row in processes(daemon, "ssh")
                               if row["pid"] == child and row["ended"]])
    # It ends with so little that a sample of it is rare.
    assert row["live_bytes" if sample == "all" else "peak_bytes"] > 0 and row["state"] == "exited"


def test_chromium_runs_with_its_sandbox_and_its_own_allocator_is_warned_of(daemon, work):
    """Chromium's malloc is built in, so its processes are listed, but not their blocks."""
    run("cmake", "--install", BUILD, "--prefix", work / "installed")
    (work / "page.html").write_text("<p id=sum></p><script>sum.textContent = 6 * 7 * 1001</script>")
    (work / "home").mkdir()
    shutil.chown(work / "home", NOBODY)
    result = run("unshare", "--net", "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}",
                 "--clear-groups", work / "installed/bin/memprofctl", "run", "--service", "browser",
                 "--", "chromium", "--headless", "--disable-gpu", "--disable-quic",
                 "--no-first-run", "--disable-background-networking", "--disable-component-update",
                 "--disable-sync", f"--user-data-dir={work}/home/profile", "--dump-dom",
                 f"file://{work}/page.html", env={**daemon.env, "HOME": work / "home"}, cwd=work)
    assert '<p id="sum">42042</p>' in result.stdout
    rows = [row for row in processes(daemon, "browser") if row["program"].endswith("/chromium")]
    assert len(rows) >= 3 and all("allocator" in row["gaps"] for row in rows)
