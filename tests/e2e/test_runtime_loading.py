"""Plug-ins, namespaces and other corners where allocations could go unseen."""
import pytest
from support.daemon import row_at
from support.programs import run
from support.runtime import (ALL, COUNTING, DENSE, EVERY_MODE, JEMALLOC, MIMALLOC, Mode,
                             Outcome, build_plain)

pytestmark = pytest.mark.release_only


def plugin(*more):
    return build_plain("library.cpp", "-shared", "-fPIC", *more)


def figures(outcome, function):
    return outcome.at(function, "alloc_bytes"), outcome.at(function, "live_bytes")


@pytest.mark.parametrize("binding", [[], ["now"]], ids=["lazy", "now"])
@pytest.mark.parametrize("mode", EVERY_MODE + [Mode(False, "all", JEMALLOC)], ids=str)
def test_blocks_cross_to_and_from_a_plugin_that_binds_deeply(daemon, mode, binding):
    library = plugin(*["-Wl,--no-as-needed", f"-l:{JEMALLOC}"] * bool(mode.allocator))
    mode.run(daemon, "loading.c", "bind_deeply", library, *binding)
    outcome = Outcome(daemon)
    assert outcome.gaps == []
    assert [figures(outcome, site) for site in ("make_passing", "consume", "produce")] == [
        (400000, 0), (410000, 0), (300000, 0)]
    assert figures(outcome, "make_by_handle") == (5000, 5000)


@pytest.mark.parametrize("mode", [ALL, COUNTING], ids=str)
def test_a_plugins_own_operators_stay_paired(daemon, mode):
    mode.run(daemon, "loading.c", "work", plugin("-DOWN_OPERATORS", "-fno-inline"))
    assert figures(Outcome(daemon), "work") == (3 * 2016, 0)


@pytest.mark.parametrize("mode", [ALL, DENSE, COUNTING], ids=str)
def test_an_allocator_that_a_plugin_brings_is_seen(daemon, mode):
    mode.run(daemon, "loading.c", "work", plugin("-DWITH_MIMALLOC", f"-l:{MIMALLOC}"))
    outcome = Outcome(daemon)
    assert (outcome.gaps, figures(outcome, "work")) == ([], (9 * 2000, 0))


@pytest.mark.parametrize("mode", [ALL, COUNTING], ids=str)
def test_a_plugin_without_a_build_id_takes_one_number_until_its_file_changes(daemon, work, mode):
    """There are numbers for 4,096 modules. The two files differ in one name only."""
    for name in "one", "two":
        (work / f"{name}.c").write_text(
            "#include <stdlib.h>\n"
            f"static void make_{name}(void) {{ void *volatile block = malloc(9); free(block); }}\n"
            f"void touch(void) {{ make_{name}(); }}\n")
        run("gcc", "-shared", "-fPIC", "-Wl,--build-id=none", f"{name}.c", "-o", name, cwd=work)
    mode.run(daemon, "loading.c", "reload", work / "plugin.so", work / "one", work / "two")
    rows = [row for row in daemon.query()["rows"] if row["mib"]["MaxSize"] == 9
            and row["frames"][0]["module"] == "plugin.so"]
    assert [(row["allocs"], row["cut"]) for row in rows] == [(2500, False)] * 2
    assert row_at(daemon.query(), "make_two")


def test_a_program_with_its_own_malloc_is_listed_with_a_warning(daemon):
    assert ALL.run(daemon, "builtin_malloc.c").stdout == "from the pool\n"
    assert Outcome(daemon).gaps == ["allocator"]
    assert "cannot be seen" in daemon.ctl("query").stderr


@pytest.mark.parametrize("function", ["mi_malloc", "malloc"])
def test_an_allocator_inside_a_library_is_warned_of(daemon, function):
    ALL.run(daemon, "loading.c", "work", plugin(f"-DBUILT_IN={function}", "-fno-builtin"))
    assert Outcome(daemon).gaps == ["allocator"]
    assert "an allocator in a way that cannot be seen" in daemon.ctl("query").stderr


def test_run_and_doctor_say_what_cannot_be_seen(daemon):
    linked = build_plain("words.c", "-Wl,--no-as-needed", plugin("-DBUILT_IN=mi_malloc"))
    for program, words in ((linked, "whose blocks cannot be intercepted: library"),
                           (build_plain("loading.c"), "calls dlmopen")):
        assert words in daemon.ctl("run", "--", program, "probe", status=None).stderr
        assert words in daemon.ctl("doctor", program).stdout
    seen = build_plain("bulk.c", f"-l:{MIMALLOC}")
    assert daemon.ctl("run", "--", seen, "empty").stderr == ""


@pytest.mark.parametrize("namespace, gaps", [(0, []), (-1, ["namespace"])])
def test_dlmopen_searches_as_before_and_a_new_namespace_is_warned_of(daemon, namespace, gaps):
    program = build_plain("loading.c", f"-Wl,--enable-new-dtags,-rpath,{plugin().parent}")
    run(program, "open_namespace", plugin().name, namespace, env=ALL.env(daemon))
    assert Outcome(daemon).gaps == gaps


@pytest.mark.parametrize("mode", [ALL, DENSE, COUNTING], ids=str)
def test_allocations_in_signal_handlers_are_counted_or_warned_of(daemon, mode):
    handled = int(mode.run(daemon, "loading.c", "allocate_in_handler").stdout)
    outcome = Outcome(daemon)
    counted = outcome.at("make_in_handler")
    assert 0 < counted <= handled
    assert outcome.gaps == ["signal_handler"] * (counted < handled)


@pytest.mark.parametrize("mode", EVERY_MODE, ids=str)
def test_allocations_before_the_constructors_are_counted(daemon, mode):
    mode.run(daemon, "loading.c", "allocate_early")
    assert row_at(daemon.query("--service", "loading"), "make_early")["alloc_bytes"] == 1234
