"""What `cmake --install` gives to people who build against it, from wherever it is moved to."""
import re
import shutil

import pytest

from support.daemon import row_at
from support.paths import BUILD, PROGRAMS, ROOT
from support.programs import run

pytestmark = pytest.mark.release_only

CLIENT = "#include <memprofd.h>\nint main(int n, char **v) { return n>1 && memprofd_close(0, 0); }"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", directory / "first")
    return (directory / "first").rename(directory / "moved")


def test_it_has_every_part_and_no_path_into_the_source_tree(prefix):
    for name in ["bin/memprofd", "bin/memprofctl", "lib/libmemprofd_rt.so", "include/memprofd.h",
                 "etc/memprofd.conf",
                 "share/man/man1/memprofctl.1*", "share/man/man8/memprofd.8*",
                 "share/doc/memprofd/LICENSE", "share/doc/memprofd/docs/service.md"]:
        assert list(prefix.glob(name)), name
    for path in [*prefix.glob("bin/*"), *prefix.glob("lib/*.so")]:
        assert not re.search(f"{ROOT}|{BUILD}", run("readelf", "-d", path).stdout)


def test_a_second_installation_keeps_the_configuration(work):
    run("cmake", "--install", BUILD, "--prefix", work)
    (work / "etc/memprofd.conf").write_text("window = 10s\n")
    run("cmake", "--install", BUILD, "--prefix", work)
    assert (work / "etc/memprofd.conf").read_text() == "window = 10s\n"


def test_pkg_config(prefix, work):
    flags = run("env", f"PKG_CONFIG_PATH={prefix}/lib/pkgconfig", "pkg-config", "--cflags",
                "--libs", "memprofd").stdout.split()
    run("cc", "-x", "c", "-", *flags, "-o", work / "client", input=CLIENT)
    run("env", f"LD_LIBRARY_PATH={prefix}/lib", work / "client")


def test_find_package(prefix, work, daemon):
    (work / "client.c").write_text(CLIENT)
    shutil.copy(PROGRAMS / "service.c", work)
    (work / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(user C)
        find_package(memprofd 0.1 REQUIRED)
        add_executable(client client.c)
        target_link_libraries(client memprofd::memprofd)
        add_executable(service service.c)
        target_link_libraries(service memprofd::runtime)
    """)
    run("cmake", "-S", work, "-B", work / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", work / "build")
    run(work / "build/client")
    run(work / "build/service", "once", env={**daemon.env, "MEMPROFD_SAMPLE": "all"})
    daemon.sync()
    assert row_at(daemon.query(), "fill_cache")["allocs"] == 1000
