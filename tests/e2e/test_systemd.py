"""The packages, installed on a machine that has a real systemd and no source tree."""
import json
import os
import re
import shutil
import subprocess
import time

import pytest

from support.daemon import row_at, rows_at
from support.debug_forms import split_off_debug_file
from support.installed import processes, query
from support.paths import BUILD, ROOT
from support.programs import build, build_id, run
from support.runtime import advance, finish, started
from support.waiting import wait_for

pytestmark = [pytest.mark.release_only, pytest.mark.as_root]

SERVICE = "memprofd.service"
SOCKETS = ["memprofd.socket", "memprofd-control.socket"]


def drop_in(machine, text):
    directory = machine.root / f"etc/systemd/system/{SERVICE}.d"
    directory.mkdir()
    (directory / "test.conf").write_text(f"[Service]\n{text}\n")
    machine.run("systemctl", "daemon-reload")


def profile_a_unit(machine, prefix):
    units = machine.root / "etc/systemd/system"
    (units / "cache.service").write_text(
        "[Service]\nUser=alice\nExecStart=/home/alice/cache\nProtectSystem=strict\n"
        "Environment=MEMPROFD_SAMPLE=all MEMPROFD_INTERVAL=50ms\n")
    (units / "cache.service.d").mkdir()
    shutil.copy(machine.root / prefix / "share/doc/memprofd/examples/profile.conf",
                units / "cache.service.d")
    machine.run("systemctl", "daemon-reload")
    machine.run("systemctl", "start", "cache")
    wait_for(lambda: [r for r in rows_at(query(machine), "fill_cache") if r["allocs"] >= 1000])
    assert_profiled(machine)
    assert [row["labels"] for row in processes(machine)] == [{"unit": "cache.service"}]


def assert_profiled(machine):
    filters = ["--service", "cache", "--uid", 2001]
    answer = json.loads(machine.run("memprofctl", "query", "--json", *filters).stdout)
    row = row_at(answer, "fill_cache")
    assert (row["allocs"], row["live_bytes"]) == (1000, 4096000)
    assert row["frames"][0]["file"].endswith("service.c")


def test_activation_another_users_unit_and_restart_after_sigkill(installed):
    assert installed.unit(SERVICE, "ActiveState") == "active"
    assert installed.unit(SERVICE, "UnitFileState") == "enabled"
    installed.run("systemctl", "stop", SERVICE)
    assert installed.unit(SERVICE, "MainPID") == "0"
    profile_a_unit(installed, "usr")

    pid = installed.unit(SERVICE, "MainPID")
    assert installed.run("ps", "-o", "user=", pid).stdout.strip() == "memprofd"
    installed.run("kill", "-KILL", pid)
    wait_for(lambda: installed.unit(SERVICE, "MainPID") not in (pid, "0"))
    assert_profiled(installed)
    assert installed.unit(SERVICE, "ActiveState") == "active"


@pytest.mark.parametrize("how", ["kill", "restart"])
def test_systemd_keeps_the_table_of_a_process_that_dies_while_no_daemon_runs(installed, how):
    def stored_descriptors():
        return int(installed.unit(SERVICE, "NFileDescriptorStore"))

    shutil.copy(build("runtime/deaths.c", "-w"), installed.root / "home/alice/deaths")
    installed.run("install", "-d", "-o", "alice", "/tmp/spool")
    command = installed.command(
        "env", "LD_PRELOAD=libmemprofd_rt.so", "MEMPROFD_SAMPLE=all", "MEMPROFD_INTERVAL=1h",
        "MEMPROFD_SPOOL_DIR=/tmp/spool", "/home/alice/deaths", "obey", "/home/alice/count",
        user="alice")
    with started(*command) as killed, started(*command) as exiting:
        assert killed.stdout.readline() == exiting.stdout.readline() == b"done\n"
        wait_for(lambda: stored_descriptors() == 2 and len(processes(installed)) == 2)
        if how == "restart":
            installed.run("systemctl", "restart", SERVICE)
            wait_for(lambda: len(processes(installed)) == 2)
        pid = installed.unit(SERVICE, "MainPID")
        installed.run("kill", "-STOP", pid)
        assert advance(exiting) == "done" and advance(killed, b"a") == ""
        killed.wait()
        finish(exiting)
        installed.run("kill", "-KILL", pid)
    wait_for(lambda: installed.unit(SERVICE, "MainPID") not in (pid, "0"))
    wait_for(lambda: stored_descriptors() == 0)
    assert sum(row["allocs"] for row in rows_at(query(installed), "make_counted")) == 200
    assert sorted((row["state"], row["uid"], row["gaps"]) for row in processes(installed)) == [
        ("exited", 2001, []), ("lost", 2001, [])]
    if how == "kill":
        assert not list((installed.root / "tmp/spool").iterdir())


def test_pss_of_another_user_is_read_without_privilege_also_after_a_restart(installed):
    def figures():
        rows = json.loads(installed.run("memprofctl", "stats", "--json").stdout)["rows"]
        return rows and rows[0]["proportional_bytes"] or 0

    program = "input(); kept = b'x' * (50 << 20); print(flush=True); input()"
    with started(*installed.command("env", "LD_PRELOAD=libmemprofd_rt.so", "MEMPROFD_INTERVAL=50ms",
                                    "python3", "-c", program, user="alice")) as process:
        wait_for(lambda: figures() and installed.unit(SERVICE, "NFileDescriptorStore") == "2")
        installed.run("systemctl", "restart", SERVICE)
        advance(process)
        wait_for(lambda: figures() > 50 << 20)
        advance(process)
    wait_for(lambda: installed.unit(SERVICE, "NFileDescriptorStore") == "0")


def test_anyone_sends_and_only_the_group_queries(installed):
    installed.run("memprofctl", "run", "--sample", "all", "--", "/home/alice/cache", "once",
                  user="alice")
    refused = installed.run("memprofctl", "query", user="bob", status=1).stderr
    assert "/run/memprofd/control.sock: Permission denied" in refused and "group" in refused
    installed.run("cat", "/var/lib/memprofd/profiles.db", user="bob", status=1)

    installed.run("systemd-sysusers", "--inline", "m bob memprofd")
    seen_by_bob = row_at(query(installed, user="bob"), "fill_cache")
    assert seen_by_bob["allocs"] == 1000
    top = "SELECT function FROM allocations ORDER BY alloc_bytes DESC LIMIT 1"
    shell = installed.run("sqlite3", "-readonly", "/var/lib/memprofd/profiles.db", top, user="bob")
    assert shell.stdout == "fill_cache\n"

    assert "ingest.sock is in use" in installed.run("memprofd", status=1).stderr


def test_the_manuals_fleet_set_up_and_credentials(installed):
    manual = (ROOT / "docs/fleet.md").read_text()
    as_collector, as_host, asking = re.findall(r"```sh\n(.*?)```", manual, re.S)
    (installed.root / "etc/hosts").write_text("127.0.0.1 profiles.example.com\n")
    (installed.root / "etc/ssl").mkdir()
    shutil.copy("/etc/ssl/openssl.cnf", installed.root / "etc/ssl")
    installed.run("sh", "-ec", as_collector)
    assert "no profiles yet" in installed.run("sh", "-ec", "cd /etc/memprofd\n" + asking).stdout

    # The service becomes the host of a collector that has its files as credentials.
    installed.run("systemctl", "stop", SERVICE)
    (installed.root / "etc/memprofd.conf").write_text("")
    files = {"write-token": "write-token", "read-token": "read-token", "tls-cert": "cert.pem",
             "tls-key": "key.pem"}
    (installed.root / "etc/systemd/system/collector.service").write_text(
        "[Service]\nType=notify\nUser=bob\n"
        "ExecStart=memprofd --listen 0.0.0.0:7741 --state-dir /tmp/c --runtime-dir /tmp/c\n" +
        "".join(f"LoadCredential={name}:/etc/memprofd/{file}\n" for name, file in files.items()))
    installed.run("systemctl", "start", "collector")
    installed.run("sh", "-ec", "echo forward-interval = 100ms >/etc/memprofd.conf\n" + as_host)
    installed.run("memprofctl", "run", "--service", "api", "--sample", "all", "--",
                  "/home/alice/cache", "once", user="alice")
    wait_for(lambda: "fill_cache" in installed.run("sh", "-ec", "cd /etc/memprofd\n"
                                                   + asking).stdout)


def test_reload_watchdog_upgrade_and_purge(installed):
    config = installed.root / "etc/memprofd.conf"
    config.write_text("\nsymbol-quota = plenty\n")
    installed.run("systemctl", "reload", SERVICE, status=1)
    wait_for(lambda: "/etc/memprofd.conf:2: 'plenty'" in installed.journal(SERVICE))
    config.write_text("symbol-quota = 1GiB\n")
    installed.run("systemctl", "reload", SERVICE)
    wait_for(lambda: "symbol-quota is now 1GiB" in installed.journal(SERVICE))

    drop_in(installed, "WatchdogSec=2\nLimitCORE=0\nRestartSec=0")
    pid = installed.unit(SERVICE, "MainPID")
    installed.run("dpkg", "-i", "/tmp/memprofd.deb")
    assert config.read_text() == "symbol-quota = 1GiB\n"
    assert installed.unit(SERVICE, "MainPID") not in (pid, "0")

    def last_ping():
        return installed.unit(SERVICE, "WatchdogTimestampMonotonic")

    pid, ping = installed.unit(SERVICE, "MainPID"), last_ping()
    wait_for(lambda: last_ping() != ping and installed.unit(SERVICE, "NRestarts") == "0")
    installed.run("kill", "-STOP", pid)
    wait_for(lambda: "Watchdog timeout" in installed.journal(SERVICE))
    wait_for(lambda: installed.unit(SERVICE, "MainPID") not in (pid, "0"))

    installed.run("dpkg", "--purge", "memprofd")
    assert {installed.unit(name, "ActiveState") for name in [SERVICE, *SOCKETS]} == {"inactive"}
    assert not config.exists() and not (installed.root / "var/lib/memprofd").exists()


def test_an_address_that_cannot_be_bound_is_tried_until_it_can(installed):
    def listen_error():
        return json.loads(installed.run("memprofctl", "status", "--json").stdout)["listen"]["error"]

    (installed.root / "etc/systemd/system/holder.socket").write_text(
        "[Socket]\nListenStream=127.0.0.1:7741\n")
    (installed.root / "etc/systemd/system/holder.service").write_text("[Service]\nExecStart=true\n")
    installed.run("systemctl", "start", "holder.socket")
    (installed.root / "etc/memprofd.conf").write_text("listen = 127.0.0.1:7741\n")
    installed.run("systemctl", "restart", SERVICE)
    assert listen_error() == "Address already in use"
    assert "FAILING: 127.0.0.1:7741" in installed.run("memprofctl", "status").stdout
    assert "cannot listen for hosts" in installed.run("memprofctl", "doctor").stdout
    assert "cannot listen on" in installed.unit(SERVICE, "StatusText")
    profile_a_unit(installed, "usr")
    installed.run("systemctl", "stop", "holder.socket")
    wait_for(lambda: listen_error() is None and not installed.unit(SERVICE, "StatusText"))
    assert "listening on http://127.0.0.1:7741" in installed.journal(SERVICE)


def test_failed_starts_never_stop_the_service_or_its_sockets_for_good(installed):
    config = installed.root / "etc/memprofd.conf"
    drop_in(installed, "RestartSec=10ms")
    config.write_text("window = never\n")
    installed.run("systemctl", "restart", SERVICE, status=1)
    wait_for(lambda: int(installed.unit(SERVICE, "NRestarts")) > 20)
    config.write_text("")
    assert query(installed)["rows"] == []
    assert {installed.unit(name, "ActiveState") for name in SOCKETS} == {"active"}


def test_a_slow_start_is_given_more_time(installed):
    """A pipe in place of the clean stop's note holds the start up for as long as we like."""
    def seconds_starting():
        began = int(installed.unit(SERVICE, "InactiveExitTimestampMonotonic")) / 1e6
        return time.monotonic() - began

    installed.run("systemctl", "stop", SERVICE)
    drop_in(installed, "TimeoutStartSec=2\nRestart=no")
    note = installed.root / "var/lib/memprofd/profiles.db-clean"
    note.unlink()
    os.mkfifo(note, 0o644)
    installed.run("systemctl", "start", "--no-block", SERVICE)
    wait_for(lambda: installed.unit(SERVICE, "ActiveState") != "inactive")
    wait_for(lambda: seconds_starting() > 3)
    assert installed.unit(SERVICE, "SubState") == "start"
    note.write_text("")
    wait_for(lambda: "checked the database" in installed.journal(SERVICE))
    wait_for(lambda: installed.unit(SERVICE, "ActiveState") == "active")


def test_the_sandbox_lets_a_symbol_lookup_lower_its_priority_and_limits(installed):
    drop_in(installed, "ExecStartPost=nice -n 5 prlimit --data=1073741824 "
                       "sh -c 'echo nice $$(nice) data $$(ulimit -d) >&2'")
    installed.run("systemctl", "restart", SERVICE)
    expected = f"nice {min(os.nice(0) + 5, 19)} data 1048576"
    wait_for(lambda: expected in installed.run("journalctl", "-o", "cat").stdout)


def test_a_reload_says_that_credentials_need_a_restart(installed):
    def status_with(token):
        (installed.root / "tmp/token").write_text(token)
        return installed.run("memprofctl", "status", "--server", "http://127.0.0.1:7741",
                             "--token-file", "/tmp/token", status=None).returncode

    old, new = "old-3f9a61c07be4", "new-55d2e8a1c9f0"
    (installed.root / "etc/read-token").write_text(old)
    (installed.root / "etc/memprofd.conf").write_text("listen = 127.0.0.1:7741\n")
    drop_in(installed, "LoadCredential=read-token:/etc/read-token")
    installed.run("systemctl", "restart", SERVICE)
    assert status_with(old) == 0
    (installed.root / "etc/read-token").write_text(new)
    installed.run("systemctl", "reload", SERVICE)
    wait_for(lambda: "stays valid until 'systemctl restart'" in installed.journal(SERVICE))
    installed.run("systemctl", "restart", SERVICE)
    assert (status_with(old), status_with(new)) == (1, 0)


def test_the_units_are_valid_and_hardened(installed):
    installed.run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", SERVICE,
                  *SOCKETS)
    installed.run("systemd-analyze", "security", "--offline=true", "--threshold=20", SERVICE)


def test_the_tarball_in_usr_local(machine, packages):
    run("tar", "-C", machine.root / "usr/local", "--strip-components=1", "-xf", packages[".tar.gz"])
    machine.run("systemd-sysusers", "memprofd.conf")
    machine.run("systemd-tmpfiles", "--create", "memprofd.conf")
    machine.run("systemctl", "enable", "--now", SERVICE)
    profile_a_unit(machine, "usr/local")


def test_cmake_install_to_any_prefix(machine, work):
    prefix = "opt/heap-tools"
    staging = work / "staging"
    run("env", f"DESTDIR={staging}", "cmake", "--install", BUILD, "--prefix", f"/{prefix}")
    files = [path for path in staging.rglob("*") if not path.is_dir()]
    assert [path for path in files if not path.is_relative_to(staging / prefix)] == []
    shutil.copytree(staging / prefix, machine.root / prefix, symlinks=True)

    machine.run("systemd-sysusers", f"/{prefix}/lib/sysusers.d/memprofd.conf")
    machine.run("systemd-tmpfiles", "--create", f"/{prefix}/lib/tmpfiles.d/memprofd.conf")
    for unit in (staging / prefix / "lib/systemd/system").iterdir():
        shutil.copy(unit, machine.root / "etc/systemd/system")
    machine.run("systemctl", "enable", "--now", SERVICE)
    memprofctl = f"/{prefix}/bin/memprofctl"
    machine.run(memprofctl, "run", "--sample", "all", "--", "/home/alice/cache", "once")
    answer = json.loads(machine.run(memprofctl, "query", "--json").stdout)
    assert row_at(answer, "fill_cache")["allocs"] == 1000


def test_debuginfod_names_frames_under_the_unit(installed):
    program, served = installed.root / "home/alice/cache", installed.root / "tmp/served"
    served.mkdir()
    split_off_debug_file(program, served / "cache.debug")
    # The server ends with the machine.
    server = installed.command("debuginfod", "-d", ":memory:", "-F", "/tmp/served")
    subprocess.Popen(list(map(str, server)))
    url = "http://127.0.0.1:8002"
    file = f"{url}/buildid/{build_id(program)}/debuginfo"
    wait_for(lambda: installed.run("curl", "-sfo", "/dev/null", file, status=None).returncode == 0)
    with open(installed.root / "etc/memprofd.conf", "a") as settings:
        settings.write(f"debuginfod = {url}\n")
    installed.run("systemctl", "restart", SERVICE)
    profile_a_unit(installed, "usr")
