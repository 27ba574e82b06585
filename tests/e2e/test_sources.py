"""Rules about the sources that no compiler checks."""
import re

import pytest

from support.paths import LIB, PROGRAMS, ROOT
from support.programs import run

pytestmark = pytest.mark.release_only


def test_every_insert_names_its_columns():
    """Otherwise the first migration that adds a column would break it."""
    inserts = [
        (path.name, table, follows) for path in ROOT.glob("daemon/**/*.[ch]")
        for table, follows in re.findall(r'(?:INSERT|REPLACE) INTO ([\w%.]+)[\s"\\]*(\S)',
                                         path.read_text())
        # This one appends its list in a loop.
        if path.name != "schema.c"]
    assert len(inserts) > 20 and [each for each in inserts if each[2] != "("] == []


def test_a_newer_glibcs_headers_give_the_same_exports(work):
    def exports(library):
        return set(run("nm", "-D", "--defined-only", "-j", library).stdout.split())

    run("gcc", "-shared", "-fPIC", "-O1", "-fno-builtin", "-fvisibility=hidden", "-D_GNU_SOURCE",
        "-Wall", "-Werror", f"-I{ROOT}", "-include", PROGRAMS / "newer_glibc.h",
        *ROOT.glob("client/runtime/interpose/libc/*.c"), "-o", work / "newer.so")
    assert exports(work / "newer.so") == exports(LIB / "libmemprofd_rt_libc.so") > {
        "strchr", "strtol", "strtoll", "__isoc23_strtol", "__isoc23_strtoll"}


def test_no_package_that_dev_installs_is_a_server():
    script = (ROOT / "dev").read_text()
    lists = re.findall(r"^(?!SERVER)\w+_PACKAGES=\((.*?)\)", script, re.M | re.S)
    # These have only housekeeping units, which ./dev leaves disabled.
    packages = set(run("bash", "-c", "echo " + " ".join(" ".join(lists).split())).stdout.split())
    packages -= {"systemd", "procps", "man-db"}
    files = run("dpkg-query", "--listfiles", *packages, status=None).stdout
    assert "/usr/bin/sqlite3\n" in files
    assert re.findall(r".*/(?:systemd/system|etc/init\.d)/.+", files) == []
