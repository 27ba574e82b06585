"""Fixtures for the packages, and for a machine on which they are installed."""
import json
import shutil

import pytest

from .machine import booted
from .paths import BUILD
from .programs import build, run


@pytest.fixture(scope="session")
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


def query(machine, *filters, **options):
    return json.loads(machine.run("memprofctl", "query", "--json", *filters, **options).stdout)


def processes(machine):
    return json.loads(machine.run("memprofctl", "processes", "--json").stdout)["rows"]
