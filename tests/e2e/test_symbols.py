"""From addresses to functions, files and lines."""
import os
import shutil

import pytest

from support import wire
from support.paths import PROGRAMS
from support.programs import build, build_id, line_of, run

pytestmark = pytest.mark.threaded

SOURCE = "symbols.cpp"
STOCK = "void shop::stock<int>(int)"


def copy(work, *flags, name="shop", compiler="g++"):
    return shutil.copy(build(SOURCE, *flags, compiler=compiler), work / name)


def profile(daemon, *command, **options):
    daemon.ctl("run", "--sample", "all", "--", *command, **options)


def frames_of(daemon, size=12345, *filters):
    rows = daemon.query(*filters)["rows"]
    return [row["frames"] for row in rows if row["mib"] and row["mib"]["MaxSize"] == size]


def assert_full_frames(daemon):
    (frames,) = frames_of(daemon)
    assert [(f["function"].split("(")[0].split("::")[-1], f["line"], f["inlined"])
            for f in frames[:3]] == [
        ("reserve", line_of(SOURCE, "return std::malloc"), True),
        ("stock<int>", line_of(SOURCE, "= reserve("), False),
        ("main", line_of(SOURCE, "shop::stock("), False),
    ]
    assert {frame["file"] for frame in frames[:3]} == {str(PROGRAMS / SOURCE)}
    assert (frames[1]["function"], frames[1]["linkage_name"]) == (STOCK, "_ZN4shop5stockIiEEvT_")
    return frames


def split_off_debug_file(program, debug_file):
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("strip", program)


@pytest.mark.parametrize("compiler", ["g++", "clang++-14", "clang++-22"])
@pytest.mark.parametrize("flags", [["-gdwarf-4", "-no-pie"], ["-gdwarf-5", "-gz"]], ids=" ".join)
def test_debug_information_gives_lines_columns_and_inlined_frames(daemon, work, compiler, flags):
    profile(daemon, copy(work, *flags, compiler=compiler))
    assert assert_full_frames(daemon)[0]["column"] in (9, 20)


@pytest.mark.parametrize("flags, place",
                         [([], "."), ([], ".debug"), (["-Wl,--build-id=none"], ".")])
def test_a_debug_link_is_followed(daemon, work, flags, place):
    program = copy(work, *flags)
    (work / place).mkdir(exist_ok=True)
    split_off_debug_file(program, work / place / "shop.debug")
    run("objcopy", f"--add-gnu-debuglink={work / place / 'shop.debug'}", program)
    profile(daemon, program)
    assert_full_frames(daemon)


def test_the_debug_file_of_another_build_is_not_believed(daemon, work):
    program = copy(work, "-Wl,--build-id=none")
    split_off_debug_file(program, work / "shop.debug")
    run("objcopy", f"--add-gnu-debuglink={work / 'shop.debug'}", program)
    copy(work, "-Wl,--build-id=none", "-O0", name="shop.debug")
    profile(daemon, program)
    assert frames_of(daemon)[0][0]["function"] is None


def test_the_systems_debug_files_serve_libc(daemon, work):
    profile(daemon, copy(work))
    (frame,) = [f for f in frames_of(daemon)[0] if f["function"] == "__libc_start_call_main"]
    assert frame["module"] == "libc.so.6" and frame["file"].endswith("libc_start_call_main.h")


def test_the_symbol_table_then_addresses_and_never_a_neighbour(daemon, work):
    program = copy(work)
    run("strip", "--strip-debug", "--strip-symbol=_ZN4shop5stockIiEEvT_", program)
    profile(daemon, program)
    frames = frames_of(daemon)[0]
    assert [(f["function"], f["file"], f["line"]) for f in frames[:2]] == [(None,) * 3,
                                                                           ("main", None, None)]
    assert f"shop+{frames[0]['address']} < main" in daemon.ctl("query").stdout


def test_symbols_add_improves_what_is_stored_and_is_kept(daemon, work):
    program = copy(work)
    split_off_debug_file(program, work / "kept.debug")
    profile(daemon, program)
    assert frames_of(daemon)[0][0]["function"] is None
    result = daemon.ctl("symbols", "add", PROGRAMS / SOURCE, work / "kept.debug", status=1)
    assert "not a 64-bit ELF file" in result.stderr
    assert f"build {build_id(program)}, with debug information" in result.stdout
    daemon.stop()
    assert assert_full_frames(daemon.start())[0]["module"] == "shop"


def test_a_file_larger_than_one_request_is_added_whole(daemon, work):
    program = copy(work)
    split_off_debug_file(program, work / "big.debug")
    (work / "padding").write_bytes(os.urandom(9 << 20))
    run("objcopy", f"--add-section=.padding={work / 'padding'}", work / "big.debug")
    assert "kept for when" in daemon.ctl("symbols", "add", work / "big.debug").stdout
    profile(daemon, program)
    assert_full_frames(daemon)


def test_names_outlast_the_binary_and_an_unloaded_library(daemon, work):
    program = copy(work)
    plugins = [copy(work, "-DPLUGIN", "-shared", "-fPIC", level, name=f"plugin{level}.so")
               for level in ("-O0", "-O1")]
    profile(daemon, program, *plugins)
    program.unlink()
    copy(work, "-O0")
    for plugin in plugins:
        plugin.unlink()
    daemon.stop()
    assert_full_frames(daemon.start())
    sites = sorted((frames[0]["module"], frames[0]["function"])
                   for frames in frames_of(daemon, 777))
    assert sites == [("plugin-O0.so", "plugin_entry"), ("plugin-O1.so", "plugin_entry")]


def test_a_program_that_was_deleted_before_it_reported(daemon, work):
    with open(copy(work)) as program:
        (work / "shop").unlink()
        profile(daemon, f"/proc/self/fd/{program.fileno()}", pass_fds=[program.fileno()])
    assert_full_frames(daemon)


def test_a_file_that_is_not_of_the_claimed_build_is_refused(daemon, work):
    sender = wire.Producer(daemon).connect()
    sender.module(1, b"\x11" * 20, file=copy(work))
    sender.stack(1, [(1, 0x1180)])
    sender.report(sender.record(1, (1, 8)))
    sender.sync()
    assert daemon.query()["rows"][0]["frames"][0]["function"] is None
    assert daemon.counters()["files_refused"] == 1


def test_damaged_debug_information_falls_back_on_the_symbol_table(daemon, work):
    program = copy(work)
    (work / "junk").write_bytes(bytes(range(256)) * 16)
    run("objcopy", f"--update-section=.debug_info={work / 'junk'}", program)
    profile(daemon, program)
    assert frames_of(daemon)[0][0]["function"] == STOCK


@pytest.mark.parametrize("option, words", [
    ("--symbol-timeout=1ms", "longer than symbol-timeout"),
    pytest.param("--symbol-memory=2MiB", "symbol-memory", marks=pytest.mark.release_only),
])
def test_a_lookup_past_its_limits_harms_nothing(new_daemon, work, option, words):
    daemon = new_daemon(option).start()
    profile(daemon, copy(work))
    assert len(frames_of(daemon)) == 1
    assert words in daemon.log and daemon.counters()["symbolizer_failures"]
