"""The packages, installed on a machine that has a real systemd and no source tree."""
import json
import re
import shutil

import pytest

from support.daemon import row_at, rows_at
from support.machine import booted
from support.paths import BUILD, ROOT
from support.programs import build, run
from support.waiting import wait_for

pytestmark = [pytest.mark.release_only, pytest.mark.as_root]

SERVICE = "memprofd.service"
SOCKETS = ["memprofd.socket", "memprofd-control.socket"]


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    directory = tmp_path_factory.mktemp("packages")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", directory)
    return {suffix: next(directory.glob(f"memprofd*{suffix}")) for suffix in (".deb", ".tar.gz")}


@pytest.fixture
def machine(work):
    with booted(work / "root") as machine:
        machine.run("systemd-sysusers", "--inline", "u alice 2001", "u bob 2002")
        # Where the daemon cannot look, so the symbols have to come by descriptor.
        machine.run("install", "-d", "-o", "alice", "-m", "700", "/home/alice")
        shutil.copy(build("service.c"), machine.root / "home/alice/cache")
        yield machine
        print(machine.run("journalctl", "-o", "cat").stdout)


@pytest.fixture
def installed(machine, packages):
    shutil.copy(packages[".deb"], machine.root / "tmp/memprofd.deb")
    machine.run("dpkg", "-i", "/tmp/memprofd.deb")
    return machine


def query(machine, **options):
    return json.loads(machine.run("memprofctl", "query", "--json", **options).stdout)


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

    drop_ins = installed.root / f"etc/systemd/system/{SERVICE}.d"
    drop_ins.mkdir()
    (drop_ins / "quick.conf").write_text("[Service]\nWatchdogSec=2\nLimitCORE=0\nRestartSec=0\n")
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
