"""The unwinder finds whole stacks where they exist, and survives where they do not."""
import pytest
from support.daemon import row_at, rows_at
from support.paths import IS_X86, RUNTIME
from support.programs import run
from support.runtime import ALL, COUNTING, DENSE, build_plain, functions, total_at

pytestmark = pytest.mark.release_only

modes = pytest.mark.parametrize("mode", [ALL, DENSE, COUNTING], ids=str)


@modes
def test_stacks_run_from_a_signal_stack_through_realigned_frames(daemon, mode):
    mode.run(daemon, "stacks.c", "signal_stack")
    rows = rows_at(daemon.query(), "make_marked")
    assert sorted("main" in functions(row) for row in rows) == [False, True]
    for row in rows:
        assert functions(row)[:3] == ["make_marked", "realigned", "handle"]
        assert "raise_signal" in functions(row) and not row["cut"]


@modes
def test_a_coroutine_of_makecontext_has_a_whole_stack(daemon, mode):
    mode.run(daemon, "stacks.c", "switch_context")
    row = row_at(daemon.query(), "make_marked")
    assert (functions(row)[1], len(row["frames"]), row["cut"]) == ("coroutine", 3, False)


@modes
def test_random_words_above_a_coroutine_crash_nothing(daemon, mode):
    mode.run(daemon, "stacks.c", "garbage")
    assert total_at(daemon.query(), "make_marked") == 3000


@modes
def test_a_child_that_inherits_the_loaders_lock_is_profiled(daemon, mode):
    mode.run(daemon, "stacks.c", "fork_while_walking")
    assert total_at(daemon.query(), "make_marked") == 20


def test_the_runtime_has_nothing_of_libgccs_unwinder():
    assert "_Unwind_" not in run("nm", RUNTIME).stdout


def test_walking_a_threads_own_stack_needs_no_system_call(daemon):
    def probes(scenario):
        settings = [f"-E{name}={value}" for name, value in ALL.env(daemon).items()]
        return run("strace", "-f", "-e", "rt_sigprocmask", *settings, build_plain("stacks.c"),
                   scenario).stderr.count("EINVAL")

    # On arm64 the loader's header is looked for once, across the gap between its segments.
    assert probes("deep") <= (0 if IS_X86 else 16)
    daemon.sync()
    assert [(functions(row).count("descend"), row["cut"])
            for row in rows_at(daemon.query(), "make_marked")] == [(101, False)] * 2
    assert probes("switch_context") > 0


@pytest.mark.parametrize("mode", [ALL, DENSE], ids=str)
def test_a_filter_that_forbids_probing_cuts_only_a_coroutines_stack(daemon, mode):
    """On arm64 a frame has its return address at the near end, so this one needs no probe."""
    mode.run(daemon, "stacks.c", "forbid_probes")
    assert sorted((functions(row)[1], row["cut"]) for row in rows_at(daemon.query(), "make_marked")
                  ) == [("coroutine", IS_X86), ("descend", False), ("descend", False)]


def test_a_stack_that_ends_at_the_loaders_entry_point_is_whole(daemon):
    ALL.run(daemon, "families.cpp")
    rows = daemon.query()["rows"]
    assert any(row["frames"][-1]["module"].startswith("ld-linux") for row in rows)
    assert not any(row["cut"] for row in rows)
