"""peak-bytes: what was held when a process's tracked total was highest."""
import json
import signal
import statistics

import pytest

from support import faults, wire
from support.fleet import drain
from support.profiles import DAY, HOUR, MINUTE, Binary, Process, minutes_ago, seconds, sites
from support.programs import build
from support.runtime import ALL, COUNTING, Mode, advance, finish, started, total_at
from support.waiting import wait_for

MIB = 1 << 20
PROGRAM = "peaks.c"
BINARY = Binary("load", "sort", "main")
PEAK = ("--by", "peak-bytes")
YESTERDAY = wire.now_ms() // DAY * DAY - DAY


def held(answer):
    return [each for each in sites(answer, "peak_bytes") if each[1]]


@pytest.mark.parametrize("end", ["exit", "kill", "spool"])
def test_a_spike_between_two_readings_is_exact(new_daemon, work, end):
    (work / "spool").mkdir()
    daemon = new_daemon("--spool-dir", work / "spool")
    if end != "spool":
        daemon.start()
    ALL.run(daemon, PROGRAM, "spike", *["kill"] * (end == "kill"),
            status=-signal.SIGKILL * (end == "kill"), spool_dir=work / "spool")
    if end == "spool":
        daemon.start()
    wait_for(lambda: [row for row in daemon.json("processes")["rows"] if row["ended"]])
    answer, (process,) = daemon.query(*PEAK), daemon.json("processes")["rows"]
    assert held(answer) == [("burst", 8 * MIB), ("base", MIB), ("burst", 1)]
    assert answer["total"]["peak_bytes"] == process["peak_bytes"] == 9 * MIB + 1
    assert (answer["peak"]["pid"], answer["peak"]["time"]) == (process["pid"], process["peak_time"])
    assert answer["standard_error"]["peak_bytes"] == 0 and not answer["warnings"]
    assert daemon.query("--by", "unfreed-bytes")["total"]["unfreed_bytes"] == 3 * MIB


def test_a_running_process_keeps_its_highest_peak_here_and_on_a_collector(fleet):
    collector = fleet.collector()
    host = fleet.host("web", collector.url).start()
    with ALL.start(host, PROGRAM, "on_demand", interval="20ms") as process:
        process.stdout.readline()
        allocated = 0
        for mib, highest in ((5, 5), (9, 9), (3, 9)):
            advance(process, bytes([mib]))
            allocated += mib * MIB
            wait_for(lambda: total_at(host.query(), "burst", "alloc_bytes") == allocated)
            drain(host)
            for daemon in (host, collector):
                assert held(daemon.query(*PEAK)) == [("burst", highest * MIB), ("base", 2 * MIB)]
        finish(process)


def test_threads_are_within_a_percent(daemon):
    ALL.run(daemon, PROGRAM, "threads")
    answer = daemon.query(*PEAK)
    assert 0.99 <= total_at(answer, "burst", "peak_bytes") / 16_384_000 <= 1
    assert answer["total"]["peak_bytes"] == pytest.approx(16_384_000, rel=0.01)


def test_a_thread_that_reuses_what_it_freed_can_make_the_peak(daemon):
    ALL.run(daemon, PROGRAM, "reuse")
    assert held(daemon.query(*PEAK))[:2] == [("burst", MIB // 2), ("base", MIB // 4)]


def test_each_day_has_its_own_stacks_even_if_nothing_changes_in_it(new_daemon):
    daemon = new_daemon()
    clock = faults.inject(daemon)
    daemon.start()
    clock.set_time_of_day(DAY - 4000)
    midnight = (clock.now_ms() // DAY + 1) * DAY
    env = ALL.env(daemon, interval="20ms")
    env.update(FAULTS=daemon.own_env["FAULTS"],
               LD_PRELOAD=f"{env['LD_PRELOAD']} {build('faults.c', '-shared', '-fPIC')}")

    def on_day(*bound):
        daemon.sync()
        answer = json.loads(daemon.http(f"/v1/query?by=peak-bytes&{'='.join(bound)}").body)
        return [each for each in held(answer) if each[1] >= MIB]

    before, after = ((name, str(midnight // 1000)) for name in ("until", "since"))
    with started(ALL.build(PROGRAM), "on_demand", env=env) as process:
        process.stdout.readline()
        advance(process, bytes([9]))
        assert clock.now_ms() < midnight
        wait_for(lambda: clock.now_ms() > midnight and on_day(*after))
        assert on_day(*after) == [("base", 2 * MIB)]
        advance(process, bytes([4]))
        finish(process)
    assert on_day(*before) == [("burst", 9 * MIB), ("base", 2 * MIB)]
    assert on_day(*after) == [("burst", 4 * MIB), ("base", 2 * MIB)]


@pytest.mark.release_only
@pytest.mark.parametrize("replacements", [0, 50])
def test_the_error_of_a_sampled_peak_covers_its_bias(daemon, replacements):
    for seed in range(50):
        Mode(False, "64K").run(daemon, PROGRAM, "plateau", replacements, seed=seed)
    misses = [(row["peak_bytes"] - 16_384_000) / row["standard_error"]["peak_bytes"]
              for row in daemon.json("processes", "--limit", 0)["rows"]]
    assert len(misses) == 50 and max(map(abs, misses)) < 3.5
    # Neither too narrow nor uselessly wide.
    assert 0.5 < statistics.fmean(miss ** 2 for miss in misses) ** 0.5 < 1.25


def test_a_build_that_counts_accesses_says_that_it_has_no_peak(daemon):
    COUNTING.run(daemon, PROGRAM, "spike")
    answer = daemon.query(*PEAK)
    assert answer["total"]["peak_bytes"] is answer["peak"] is None
    assert {row["peak_bytes"] for row in answer["rows"]} == {None}
    assert "no peak" in answer["warnings"][0]


@pytest.fixture(params=["host", "collector"])
def two_services(request, fleet):
    collector = fleet.collector(keep_minutes="3d")
    host = fleet.host("web", collector.url, keep_minutes="3d").start()
    api, job = (Process(host, BINARY, name, started_ms=YESTERDAY) for name in ("api", "job"))
    api.store(*api.peak(YESTERDAY + HOUR, load=50, sort=10), time_ms=YESTERDAY + HOUR)
    drain(host)
    api.store(*api.peak(YESTERDAY + 2 * HOUR, sort=70), wire.peak(YESTERDAY + 3 * HOUR, 20),
              time_ms=YESTERDAY + 3 * HOUR)
    job.store(*job.peak(YESTERDAY + HOUR, load=30, sort=35), wire.status(wire.GOODBYE, 0),
              time_ms=YESTERDAY + HOUR)
    drain(host)
    return host if request.param == "host" else collector


def test_peaks_never_add(two_services):
    daemon = two_services
    answer = daemon.query(*PEAK)
    assert held(answer) == [("sort", 70)] and answer["peak"]["service"] == "api"
    by_service = daemon.query(*PEAK, "--group", "service")
    assert held(by_service) == [("api", 70), ("job", 65)]
    assert by_service["total"]["peak_bytes"] == 70
    assert held(daemon.query(*PEAK, "--group", "service", "--focus", "load")) == [("job", 30)]
    assert daemon.json("show", answer["rows"][0]["id"], *PEAK)["peak_bytes"] == 70
    assert daemon.json("diff", *PEAK, "--service", "api", "--base-service", "job",
                       "--normalize")["diff"]["change"] == 5
    assert daemon.ctl("export", *PEAK, "--format", "folded", "-o", "-").stdout == "main;sort 70\n"
    steps = daemon.json("timeline", *PEAK, "--step", "1h", "--since", seconds(YESTERDAY),
                        "--until", seconds(YESTERDAY + 4 * HOUR))["rows"]
    assert [step["value"] for step in steps] == [None, 65, 70, 20]


def test_a_lower_peak_has_its_height_and_says_where_the_stacks_are(two_services):
    later = ("--since", seconds(YESTERDAY + 150 * MINUTE))
    answer = two_services.query(*PEAK, *later)
    assert answer["total"]["peak_bytes"] == 20 and not held(answer)
    assert "T02:00:00" in json.dumps(answer["warnings"])
    refusal = two_services.ctl("export", *PEAK, *later, "--format", "folded", "-o", "-", status=1)
    assert "not stored" in refusal.stderr


def test_a_lower_peak_that_a_report_saw_has_its_stacks(daemon):
    start = minutes_ago(3)
    process = Process(daemon, BINARY, started_ms=start)
    process.store(*process.peak(start, sort=20), time_ms=start)
    process.store(process.at("load", live=(1, 15)), wire.peak(start + MINUTE, 15),
                  time_ms=start + MINUTE)
    assert held(daemon.query(*PEAK, "--since", seconds(start + MINUTE))) == [("load", 15)]


def test_deleting_a_peak_leaves_the_next_highest(two_services):
    two_services.ctl("delete", "--service", "api", "--since", seconds(YESTERDAY + 2 * HOUR),
                     "--until", seconds(YESTERDAY + 3 * HOUR))
    assert two_services.query(*PEAK, "--service", "api")["total"]["peak_bytes"] == 60
