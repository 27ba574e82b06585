"""Names come from the file that was mapped, and from all the parts of its debug information."""
import os
import shutil

import pytest

from support.clickhouse import Cluster, collector_over, push
from support.daemon import row_at
from support.debug_forms import SPLIT, finish
from support.fleet import drain
from support.paths import PROGRAMS
from support.programs import build, line_of, run

pytestmark = pytest.mark.as_root

SOURCE = "symbols.cpp"
PLUGIN = ["-DPLUGIN", "-shared", "-fPIC"]


def site(daemon, size):
    (row,) = [row for row in daemon.query()["rows"] if row["mib"] and row["mib"]["MaxSize"] == size]
    return row["frames"][0]


def profile(daemon, *command, **options):
    daemon.ctl("run", "--sample", "all", "--", *command, **options)


def assert_plugin_is_named(daemon):
    frame = site(daemon, 777)
    assert (frame["function"], frame["line"]) == ("plugin_entry", line_of(SOURCE, "malloc(777)"))


def debug_check(daemon, program):
    checks = daemon.json("doctor", program)["checks"]
    return next(check for check in checks if check["check"] == "debug information")


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("how", ["chdir", "unlink", "upgrade", "memfd", "chroot"])
def test_a_plugin_whose_path_is_gone_at_its_first_sample(daemon, work, how, build_id):
    for name, level in ("plugin.so", "-O1"), ("next.so", "-O0"):
        shutil.copy(build(SOURCE, *PLUGIN, level, f"-Wl,--build-id={build_id}"), work / name)
    (work / "jail").mkdir()
    profile(daemon, build("runtime/vanishing.c"), how, "./plugin.so", cwd=work)
    assert_plugin_is_named(daemon)


def test_a_program_that_is_started_through_the_loader(daemon, work):
    program = shutil.copy(build(SOURCE), work / "shop")
    loader = run("readelf", "-p", ".interp", program).stdout.split()[-1]
    profile(daemon, loader, "./shop", cwd=work)
    frame = site(daemon, 12345)
    assert (frame["module"], frame["line"]) == ("shop", line_of(SOURCE, "return std::malloc"))


def test_a_library_whose_program_headers_bolt_has_moved(daemon, work):
    run("/usr/lib/llvm-19/bin/llvm-bolt", build(SOURCE, *PLUGIN, "-gdwarf-4", "-Wl,--emit-relocs"),
        "-o", work / "plugin.so", "-update-debug-sections")
    assert "starting at offset 64" not in run("readelf", "-l", work / "plugin.so").stdout
    profile(daemon, build(SOURCE), work / "plugin.so")
    assert site(daemon, 777)["function"] == "plugin_entry"


def test_lines_of_discarded_code_do_not_shadow_live_code(daemon, work):
    dead = "".join(f"kept = (void *){number};\n" for number in range(2000))
    (work / "app.c").write_text("#include <stdlib.h>\nvoid *volatile kept;\n"
                                "int main(void) { kept = malloc(4321); }\n"
                                f"void dead(void) {{\n{dead}}}\n")
    run("gcc", "-g", "-ffunction-sections", "-Wl,--gc-sections", "app.c", "-o", "app", cwd=work)
    profile(daemon, work / "app")
    assert (site(daemon, 4321)["function"], site(daemon, 4321)["line"]) == ("main", 3)


def test_a_very_long_name_is_demangled(daemon, work):
    types = [f"Type{number}{'x' * 40}" for number in range(60)]
    (work / "app.cpp").write_text(
        "#include <cstdlib>\nvoid *volatile kept;\n" + "".join(f"struct {t};" for t in types) +
        "template <class...> void hoard() { kept = std::malloc(4321); }\n"
        f"int main() {{ hoard<{','.join(types)}>(); }}\n")
    run("g++", "-g", "app.cpp", "-o", "app", cwd=work)
    profile(daemon, work / "app")
    assert site(daemon, 4321)["function"] == f"void hoard<{', '.join(types)}>()"


@pytest.mark.parametrize("form, pattern, words", [
    ("dwo", "*.dwo", ".dwo file is missing"), ("dwz", "dwz/common.debug", "dwz's shared file")])
def test_a_missing_part_is_named_and_can_be_added_later(daemon, work, form, pattern, words):
    run("g++", "-g", "-O1", *[SPLIT][:form == "dwo"], PROGRAMS / SOURCE, "-o", "shop", cwd=work)
    program, _ = finish(form, work / "shop", work / form)
    assert debug_check(daemon, program)["result"] == "ok"
    (part,) = work.glob(pattern)
    os.rename(part, work / "elsewhere")
    check = debug_check(daemon, program)
    assert check["result"] == "warning" and words in check["finding"]

    profile(daemon, program)
    assert "stock<int>" in daemon.ctl("query", "--group", "function").stdout
    assert "reserve" not in site(daemon, 12345)["function"] and words in daemon.log
    daemon.ctl("symbols", "add", work / "elsewhere")
    assert "reserve" in site(daemon, 12345)["function"]


def test_doctor_says_that_debug_information_is_damaged(daemon, work):
    (work / "junk").write_bytes(bytes(range(256)) * 16)
    run("objcopy", f"--update-section=.debug_info={work / 'junk'}", build(SOURCE), work / "shop")
    assert debug_check(daemon, work / "shop")["result"] == "warning"


@pytest.fixture
def stripped(work):
    """Makes `app`, and returns where its function `hidden` starts."""
    (work / "app.c").write_text(
        "#include <stdlib.h>\nvoid *volatile kept;\n"
        "static void hidden(void) { kept = malloc(100); kept = malloc(20); }\n"
        "static void helper(void) { hidden(); }\n"
        "void shown(void) { helper(); }\nint main(void) { shown(); }\n")
    run("gcc", "-rdynamic", "app.c", "-o", "app", cwd=work)
    start = next(int(line.split()[0], 16) for line in run("nm", work / "app").stdout.splitlines()
                 if line.endswith(" hidden"))
    run("strip", work / "app")
    return start


@pytest.mark.release_only
def test_an_unnamed_function_is_one_row_in_a_fleet(fleet, work, stripped):
    with Cluster(work) as cluster:
        collectors = [fleet.collector(), collector_over(fleet, cluster)]
        for collector in collectors:
            profile(host := fleet.host("web", collector.url).start(), work / "app")
            drain(host)
        push(collectors[1])
        for collector in collectors:
            (row,) = collector.query("--group", "function")["rows"]
            assert (row["key"], row["caller"]) == (f"app+{stripped:#x}", "shown")


def test_an_unnamed_function_is_one_row_with_its_named_caller(daemon, work, stripped):
    start = stripped
    profile(daemon, work / "app")
    (row,) = daemon.query("--group", "function")["rows"]
    assert (row["key"], row["alloc_bytes"], row["caller"]) == (f"app+{start:#x}", 120, "shown")
    assert f"app+{start:#x} < shown" in daemon.ctl("query", "--group", "function").stdout
    assert len(daemon.query("--group", "line")["rows"]) == 2
    frame = row_at({"rows": daemon.query()["rows"][:1]}, None)["frames"][0]
    assert frame["function_start"] == hex(start)
    for name, size in (f"app+{start:#x}", 120), (f"app+{frame['address']}", 100):
        assert daemon.query("--focus", name)["total"]["alloc_bytes"] == size
