"""A profiled program behaves as it would unprofiled."""
import pytest
from support.daemon import rows_at
from support.programs import run
from support.runtime import (ALL, COUNTING, EVERY_MODE, IDLE, JEMALLOC, TCMALLOC, Mode,
                             build_counting, build_plain, total_at)

pytestmark = pytest.mark.release_only

HABITS = [
    "exit_with_status", "exit_at_once", "exit_quickly", "exit_while_threads_allocate",
    "exit_in_handler", "keep_errno", "wait_for_signals", "close_everything", "daemonize",
    "fork_among_threads", "fork_bare", "start_programs", "enter_namespace", "keep_capabilities",
    "leave_main", "allocate_in_destructors", "outside_main", "load_plugin", "use_small_stack",
]
MODES = EVERY_MODE + [Mode(False, "all", JEMALLOC), Mode(True, "all", TCMALLOC), IDLE,
                      Mode(False, "1", JEMALLOC, idle=True)]


def outcome(result):
    return result.returncode, result.stdout, result.stderr


def marked(daemon, *filters):
    return total_at(daemon.query(*filters), "make_marked")


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_habits_have_the_same_outcome_and_are_counted_exactly(daemon, mode):
    plugin = mode.build("plugin.cpp", "-shared", "-fPIC")
    plain_plugin = build_plain("plugin.cpp", "-shared", "-fPIC")
    for habit in HABITS:
        # jemalloc and tcmalloc take descriptors and print messages of their own.
        plain = run(build_plain("habits.c"), habit, plain_plugin, status=None,
                    env={**daemon.env, "LD_PRELOAD": mode.allocator})
        assert plain.returncode in range(7), plain.stderr
        profiled = run(mode.build("habits.c"), habit, plugin, status=None,
                       env=mode.env(daemon, service=habit, interval="1ms"))
        assert outcome(profiled) == outcome(plain), habit
    daemon.sync()

    assert {habit: marked(daemon, "--service", habit) for habit in HABITS} == dict.fromkeys(HABITS,
                                                                                            10)
    states = {}
    for process in daemon.json("processes", "--limit", 0)["rows"]:
        states.setdefault(process["service"], []).append((process["state"], process["exit_status"]))
    assert states["exit_at_once"] == [("exited", 4)]
    assert states["exit_in_handler"] == [("exited", 6)]
    assert states["keep_errno"] == states["leave_main"] == [("exited", 0)]
    assert sorted(states["start_programs"]) == [("exited", 0)] * 3 + [("replaced", None)]
    assert states["fork_among_threads"] == [("exited", 0)] * 11


@pytest.mark.parametrize("mode", [ALL, COUNTING], ids=str)
def test_an_exit_from_a_handler_that_interrupts_the_runtime_still_reports(daemon, mode):
    for _ in range(25):
        run(mode.build("habits.c"), "exit_in_handler", env=mode.env(daemon), status=6)
    daemon.sync()
    assert marked(daemon) == 250


@pytest.mark.parametrize("mode", [ALL, COUNTING], ids=str)
def test_an_exit_among_allocating_threads_counts_each_block_once(daemon, mode):
    for _ in range(10):
        run(mode.build("habits.c"), "exit_while_threads_allocate", env=mode.env(daemon))
    daemon.sync()
    for row in daemon.query()["rows"]:
        assert (row["allocs"], row["alloc_bytes"]) == (row["mib"]["AllocCount"],
                                                       row["mib"]["TotalSize"])


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_exceptions_pass_while_every_allocation_is_tracked(daemon, mode):
    assert mode.run(daemon, "throwing.cpp").stdout == "1000 caught, 3 handled\n"
    vectors = [row for row in daemon.query()["rows"] if row["mib"]["MaxSize"] == 100]
    assert sum(row["allocs"] for row in vectors) == 4000


def test_a_replaced_operator_new_gets_every_call(daemon):
    program = build_plain("throwing.cpp", "-DOWN_OPERATORS")
    assert run(program, env=ALL.env(daemon)).stdout == run(program).stdout


def test_a_plugin_with_access_counts_runs_in_a_program_without_the_runtime(daemon):
    plugin = build_counting("plugin.cpp", "-shared", "-fPIC")
    for linked in [], ["-Wl,--no-as-needed", plugin]:
        result = run(build_plain("habits.c", *linked), "load_plugin", plugin, env=daemon.env)
        assert outcome(result) == (0, "caught in the plug-in\n" * 5, "")
    daemon.sync()
    assert daemon.json("processes")["rows"] == []


def test_a_plugin_that_is_loaded_late_leaves_access_counts_unknown(daemon):
    ALL.run(daemon, "habits.c", "load_plugin", build_counting("plugin.cpp", "-shared", "-fPIC"))
    rows = rows_at(daemon.query(), "make_marked")
    assert sum(row["allocs"] for row in rows) == 10
    assert {row["accesses"] for row in rows} == {None}


def test_mlockall_waits_for_pages_to_be_touched_only_where_there_are_counters(daemon):
    assert COUNTING.run(daemon, "habits.c", "lock_memory").stdout == "when touched\n"
    assert ALL.run(daemon, "habits.c", "lock_memory").stdout == "at once\n"


def test_a_double_free_aborts_as_it_does_with_glibc(daemon):
    result = COUNTING.run(daemon, "heaps.c", "free_twice", status=-6)
    assert "not an allocated block" in result.stderr


def test_a_limit_on_address_space_is_explained_or_lived_with(daemon):
    def limited(mode):
        return run("prlimit", f"--as={300 << 20}", mode.build("habits.c"), "mark", 10,
                   env=mode.env(daemon), status=None)

    assert outcome(limited(ALL)) == (0, "", "")
    refused = limited(COUNTING)
    assert refused.returncode == 1 and "ulimit -v" in refused.stderr
    daemon.sync()
    assert marked(daemon) == 10


@pytest.mark.parametrize("mode", [ALL, COUNTING], ids=str)
@pytest.mark.parametrize("name, value", [
    ("sample", "many"), ("interval", "0"), ("labels", "a"), ("stats", "2"), ("seed", "-1"),
    ("service", "x" * 256), ("spool_dir", "x" * 3000), ("runtime_dir", "x" * 200)],
    ids=lambda value: value[:11])
def test_a_wrong_variable_is_named_and_the_program_runs_on(new_daemon, mode, name, value):
    result = mode.run(new_daemon(), "habits.c", "exit_with_status", status=3, **{name: value})
    assert result.stdout == "buffered\n"
    assert result.stderr.startswith("memprofd: not profiling: ")
    assert f"MEMPROFD_{name.upper()}" in result.stderr and result.stderr.count("\n") == 1
