"""The package as an operator meets it: lintian, an upgrade, and programs in real containers."""
import json
import re
import shutil

import pytest

from support.daemon import row_at, rows_at
from support.first_release import build_first_release
from support.installed import processes, query
from support.paths import ROOT
from support.programs import build, run
from support.runtime import advance, finish, started
from support.waiting import wait_for

pytestmark = [pytest.mark.release_only, pytest.mark.as_root]

POD = "1f0c7e52-9b3a-4d68-a1c4-07e5b2d9f836"


def test_lintian_finds_no_error(packages):
    run("lintian", "--allow-root", "--fail-on", "error", packages[".deb"])


@pytest.fixture
def earlier_package(soak, packages, work):
    """Building the first release takes minutes, so without --soak the present one stands in."""
    if not soak:
        return packages[".deb"]
    run("cpack", "--config", build_first_release(work) / "CPackConfig.cmake", "-G", "DEB", cwd=work)
    return next(work.glob("memprofd*.deb"))


@pytest.mark.soak
def test_an_upgrade_under_running_programs_loses_nothing(machine, packages, earlier_package):
    def counted():
        return sum(row["allocs"] for row in rows_at(query(machine), "make_counted"))

    shutil.copy(earlier_package, machine.root / "tmp/old.deb")
    shutil.copy(packages[".deb"], machine.root / "tmp/new.deb")
    shutil.copy(build("runtime/deaths.c", "-w"), machine.root / "home/alice/deaths")
    machine.run("dpkg", "-i", "/tmp/old.deb")
    (config := machine.root / "etc/memprofd.conf").write_text("window = 10s\n")
    machine.run("memprofctl", "run", "--sample", "all", "--", "/home/alice/cache", "once")

    def command(interval):
        return machine.command(
            "env", "LD_PRELOAD=libmemprofd_rt.so", "MEMPROFD_SAMPLE=all",
            f"MEMPROFD_INTERVAL={interval}", "/home/alice/deaths", "obey", "/home/alice/count",
            user="alice")

    with started(*command("50ms")) as eager, started(*command("1h")) as silent:
        assert eager.stdout.readline() == silent.stdout.readline() == b"done\n"
        assert advance(eager) == advance(silent) == "done"
        wait_for(counted)
        rounds = 2
        upgrade = machine.command("dpkg", "--force-confold", "-i", "/tmp/new.deb")
        with started(*upgrade) as dpkg:
            while dpkg.poll() is None:
                assert advance(eager) == advance(silent) == "done"
                rounds += 2
                run("sleep", 0.02)
            assert dpkg.returncode == 0
        assert advance(eager) == advance(silent) == "done"
        finish(eager)
        finish(silent)
    wait_for(lambda: [row["state"] for row in processes(machine)] == ["exited"] * 3)
    answer = query(machine)
    assert (counted(), answer["warnings"]) == (100 * (rounds + 2), [])
    assert row_at(answer, "fill_cache")["allocs"] == 1000
    assert config.read_text() == "window = 10s\n"


def run_container(machine, name, cgroup, *variables):
    """With the mounts and variables of the manual's `docker run`, and a program of its own."""
    manual = (ROOT / "docs/containers.md").read_text()
    mounts = [*re.findall(r"-v (\S+):(\S+):ro", manual), ("/usr/lib", "/usr/lib"),
              ("/usr/lib64", "/usr/lib64")]
    bundle = machine.root / "root" / name
    (bundle / "rootfs/dev").mkdir(parents=True)
    for link in ["lib", "lib64"]:
        (bundle / "rootfs" / link).symlink_to(f"usr/{link}")
    shutil.copy(build("service.c"), bundle / "rootfs/cache")
    (bundle / "config.json").write_text(json.dumps({
        "ociVersion": "1.0.0", "root": {"path": "rootfs", "readonly": True},
        "process": {"args": ["/cache"], "cwd": "/", "user": {"uid": 4242, "gid": 4242},
                    "noNewPrivileges": True,
                    "env": [*re.findall(r"-e (\w+=\S+)", manual), "MEMPROFD_SAMPLE=all",
                            *variables]},
        "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                   {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
                   *({"destination": inside, "source": outside, "options": ["bind", "ro"]}
                     for outside, inside in mounts)],
        "linux": {"cgroupsPath": cgroup, "namespaces": [
            {"type": kind} for kind in ["pid", "mount", "ipc", "uts", "network", "cgroup"]]},
    }))
    machine.run("sh", "-c", f"crun run --detach --bundle /root/{name} {name} >/tmp/log 2>&1 ||"
                "{ cat /tmp/log >&2; false; }")


def test_containers_arrive_with_their_labels_and_symbols(installed):
    run_container(installed, "one", f"/docker/{'1a' * 32}")
    run_container(installed, "two", f"/kubepods/besteffort/pod{POD}/{'2b' * 32}")
    run_container(installed, "named", f"/docker/{'3c' * 32}", "MEMPROFD_LABELS=container=mine")
    for name in ["1a" * 6, "2b" * 6, "mine"]:
        (row,) = wait_for(lambda: [
            row for row in rows_at(query(installed, "--label", f"container={name}"), "fill_cache")
            if row["allocs"] >= 1000])
        assert row["allocs"] == 1000 and row["frames"][0]["file"].endswith("service.c")
    installed.run("memprofctl", "run", "--", "/home/alice/cache", "once", user="alice")
    assert sorted((row["service"], *row["labels"].items()) for row in processes(installed)) == [
        ("api", ("container", "1a" * 6)), ("api", ("container", "2b" * 6), ("pod", POD)),
        ("api", ("container", "mine")), ("cache",)]
