"""A program that confines itself runs as it would unprofiled, and is profiled where it can be."""
import os

import pytest
from support.programs import run
from support.runtime import ALL, COUNTING, DENSE, Mode, build_plain, total_at

pytestmark = [pytest.mark.release_only, pytest.mark.as_root]

# Each scenario of confined.c, and the gaps that it leaves in a build without access counts.
SCENARIOS = {
    "allow_only_output": [], "fail_all_but_output": [], "allow_only_output_in_child": [],
    "be_strict": [], "forbid_counter": [], "filter_all_threads": [], "filter_lightly": [],
    "probe_for_seccomp": [], "filter_and_fork": ["child"], "filter_and_exec": ["confined"],
    "fail_sockets_and_exec": ["confined"],
    "outgrow_reserve": ["confined"], "forbid_files_in_child": [], "jail_worker": [],
    "jail_and_fork": ["child"], "enter_pid_namespace": [], "forbid_descriptors_in_child": [],
    "limit_file_size_and_fork": [], "limit_processes": [], "lock_everything": [],
    "end_by_raw_exit": [], "clone_without_storage": [], "drop_privileges": [], "look_at_self": [],
}
# A build that counts accesses has a thread, and terabytes of address space.
NOT_WITH_A_THREAD = {"limit_processes", "lock_everything", "look_at_self"}


def run_like_plain(daemon, mode, scenario, work, **variables):
    (work / "jail").mkdir(exist_ok=True)
    plain, profiled = (
        run(program, scenario, work / "jail", env=env, status=None, timeout=30)
        for program, env in [
            (build_plain("confined.c", "-Wl,-z,now"), daemon.env),
            (mode.build("confined.c", "-Wl,-z,now"),
             mode.env(daemon, service=scenario, interval="1ms", **variables))])
    assert plain.returncode == 0, (scenario, plain.stderr)
    assert (profiled.returncode, profiled.stdout + profiled.stderr) == (0, plain.stdout), scenario
    daemon.sync()
    processes = daemon.json("processes", "--service", scenario)["rows"]
    assert all(process["ended"] for process in processes), scenario
    return (total_at(daemon.query("--service", scenario), "make_marked"),
            sorted({gap for process in processes for gap in process["gaps"]}))


@pytest.mark.parametrize("mode", [DENSE, ALL], ids=str)
def test_a_sandbox_changes_nothing_and_every_sample_arrives(daemon, work, mode):
    found = {name: run_like_plain(daemon, mode, name, work) for name in SCENARIOS}
    assert found == {name: (10, gaps) for name, gaps in SCENARIOS.items()}
    beyond = daemon.query("--service", "outgrow_reserve")
    assert beyond["total"]["allocs"] == 1 + 10 + 20000
    assert any("overflow" in warning for warning in beyond["warnings"])


def test_a_thread_has_no_more_privilege_than_the_program_and_its_gaps_are_shown(daemon, work):
    for name in sorted(SCENARIOS.keys() - NOT_WITH_A_THREAD):
        marked, gaps = run_like_plain(daemon, Mode(True, "1"), name, work)
        assert marked == 10 or gaps, name
    for name in "drop_privileges", "filter_lightly", "jail_worker", "end_by_raw_exit":
        assert total_at(daemon.query("--service", name), "make_marked") == 10, name


@pytest.mark.parametrize("mode", [DENSE, ALL, COUNTING], ids=str)
def test_a_child_of_a_signal_handler_can_return_into_the_runtime(daemon, work, mode):
    marked, gaps = run_like_plain(daemon, mode, "fork_in_handler", work)
    assert marked == 10 and "child" in gaps


def test_sampling_adds_at_most_two_mebibytes_of_address_space(daemon):
    plain, profiled = (int(run(build_plain("confined.c"), "print_address_space", env=env).stdout)
                       for env in (daemon.env, Mode(False, "").env(daemon)))
    assert 0 < profiled - plain <= (2 if os.sysconf("SC_PAGESIZE") == 4096 else 4) << 20
