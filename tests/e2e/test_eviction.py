"""What goes when max-disk or max-contexts is reached, and what the answers then say."""
import datetime
import random
import signal

import pytest

from support import wire
from support.faults import start_at_noon
from support.fleet import configure, drain
from support.traffic import DAY, HOUR, MINUTE, Sender, count, sent_by, stored, totals, used_bytes
from support.waiting import wait_for

# Enough for a long history to outweigh the empty tables.
CONTEXTS = 3000


def shrink(daemon, most):
    configure(daemon, max_disk=most)
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.sql("SELECT page_count * page_size <= ? FROM pragma_page_count,"
                                " pragma_page_size", most) == [(1,)])


def send_history(sender, now_ms, days=0, hours=0, minutes=0, live=False):
    times = [*(now_ms - ago * DAY for ago in range(days + 7, 7, -1)),
             *(now_ms - ago * HOUR for ago in range(hours + 6, 6, -1)),
             *(now_ms - ago * MINUTE for ago in range(minutes, 0, -1))]
    for number, time_ms in enumerate(times):
        sender.send(sender.numbered(time_ms=time_ms, live=number % 7 + 1 if live else None))
    sender.sync()
    return sender


def run_jobs(daemon, number, contexts, ending=wire.GOODBYE, time_ms=None, **options):
    """Short processes that each end with blocks in every context."""
    jobs = [Sender(daemon, contexts, started_ms=time_ms, **options) for _ in range(number)]
    for index, job in enumerate(jobs):
        job.socket = daemon.connect()
        job.send(job.hello)
        job.define().send(job.numbered(live=1, ending=ending, time_ms=time_ms))
        job.close()
        if index % 50 == 0:
            daemon.sync()
    daemon.sync()
    return jobs


def warnings(daemon, *arguments):
    return " ".join(daemon.json(*arguments)["warnings"])


def ms(text):
    return round(datetime.datetime.fromisoformat(text).timestamp() * 1000)


@pytest.mark.release_only
def test_the_finest_and_oldest_rows_go_first_but_the_last_hour_outlasts_old_days(new_daemon):
    daemon, clock = start_at_noon(new_daemon)
    now_ms = clock.now_ms()
    sender = send_history(Sender(daemon, contexts=CONTEXTS).connect(), now_ms, 83, 54, 120)

    def left_within(most):
        shrink(daemon, most)
        return [stored(daemon, resolution)[0] // CONTEXTS for resolution in range(3)]

    everything, whole = sent_by(sender)[0] // CONTEXTS, used_bytes(daemon)
    minutes, hours, days = left_within(whole * 95 // 100)
    assert 60 < minutes < 120 and (hours, days) == (54 + 120, everything)
    assert totals(daemon, "--since", (now_ms - 2 * HOUR) // 1000)[0] == 120 * CONTEXTS
    minutes, hours, days = left_within(whole * 76 // 100)
    assert minutes == 60 and 60 < hours < 54 + 120 and days == everything
    assert "max-disk" not in warnings(daemon, "query")
    minutes, hours, days = left_within(whole * 50 // 100)
    assert (minutes, hours) == (60, 60) and 54 + 120 < days < everything
    assert totals(daemon, "--since", (now_ms - 30 * MINUTE) // 1000)[0] == 30 * CONTEXTS
    assert "the days of test before" in warnings(daemon, "query")
    assert "max-disk" not in warnings(daemon, "query", "--since", "2d")

    retention = daemon.json("status")["retention"]
    assert ms(retention["minutes"]["since"]) == (now_ms - HOUR) // MINUTE * MINUTE
    assert ms(retention["hours"]["since"]) == (now_ms - HOUR) // HOUR * HOUR
    assert ms(retention["days"]["since"]) == (now_ms // DAY - 7 - (days - 54 - 120)) * DAY
    assert daemon.counters()["limit_disk"] > 0 and "max-disk" in daemon.log

    minutes, hours, days = left_within(1 << 20)
    assert minutes < 60 and days == 120 + 6
    daemon.ctl("delete", "--all")
    assert not count(daemon, "evictions")


@pytest.mark.parametrize("jobs, contexts, ending", [
    (400, 100, wire.GOODBYE), (40, 1000, wire.GOODBYE), (400, 100, wire.EXEC)])
def test_ended_processes_are_folded_before_any_history_goes(new_daemon, jobs, contexts, ending):
    daemon, clock = start_at_noon(new_daemon, "--max-disk", "3MiB")
    now_ms = clock.now_ms()
    quiet = send_history(Sender(daemon, 50, service="api").connect(), now_ms, 30, 10, 90)
    noisy = send_history(Sender(daemon, 50, service="cc1").connect(), now_ms, 30)
    noisy = [noisy, *run_jobs(daemon, jobs, contexts, ending, now_ms, service="cc1")]
    wait_for(lambda: used_bytes(daemon) < 3 << 20)
    assert count(daemon, "processes WHERE folded") and not count(daemon, "evictions WHERE kind < 5")
    assert totals(daemon, "--service", "api") == sent_by(quiet)
    assert totals(daemon, "--service", "cc1") == sent_by(*noisy)
    listed = daemon.json("processes", "--service", "cc1", "--limit", 0)["rows"]
    assert [row["live_objects"] for row in listed] == [0] + [contexts] * jobs
    assert daemon.query("--service", "cc1", "--pid", listed[1]["pid"])["row_count"] == contexts


def test_unfreed_bytes_outlast_folding_and_a_folded_process_can_come_back(new_daemon):
    daemon, clock = start_at_noon(new_daemon)
    first = run_jobs(daemon, 150, 100, wire.EXEC, clock.now_ms())[0]

    def unfreed():
        return daemon.query("--by", "unfreed-bytes")

    before = unfreed()
    shrink(daemon, used_bytes(daemon) * 9 // 10)
    assert daemon.sql("SELECT folded FROM processes ORDER BY id LIMIT 1") == [(1,)]
    assert unfreed()["total"] == before["total"]
    assert ({row["id"]: row["unfreed_bytes"] for row in unfreed()["rows"] if row["unfreed_bytes"]}
            == {row["id"]: row["unfreed_bytes"] for row in before["rows"]})
    first.connect().store(live=1, time_ms=clock.now_ms())
    assert unfreed()["total"]["unfreed_bytes"] == before["total"]["unfreed_bytes"] // 150 * 149


def test_killed_processes_keep_their_stacks_longer_than_clean_exits(new_daemon):
    daemon, clock = start_at_noon(new_daemon, "--max-disk", "2MiB")
    run_jobs(daemon, 3, 100, ending=None, time_ms=clock.now_ms() - HOUR)
    daemon.stop()
    daemon.edit_database("UPDATE processes SET state = 'lost', ended_ms = reported_ms")
    run_jobs(daemon.start(), 300, 100, time_ms=clock.now_ms())
    assert daemon.sql("SELECT DISTINCT state FROM processes WHERE folded") == [("exited",)]
    assert count(daemon, "live JOIN processes ON id = process WHERE state = 'lost'") == 300


@pytest.mark.release_only
def test_a_flood_of_processes_costs_only_its_own_oldest_and_says_so(new_daemon):
    daemon, clock = start_at_noon(new_daemon, "--max-disk", "1MiB")
    now_ms = clock.now_ms()
    quiet = send_history(Sender(daemon, 20, service="api").connect(), now_ms, 30, 10, 30)
    jobs = run_jobs(daemon, 4000, 2, time_ms=now_ms - MINUTE, service="cc1")
    assert 100 <= count(daemon, "processes") < 4000
    assert totals(daemon, "--service", "cc1") == sent_by(*jobs)
    assert stored(daemon, 0)[0] == 30 * 20 + sent_by(*jobs)[0]
    assert totals(daemon, "--service", "api") == sent_by(quiet)
    for report in ("query", "stats", "processes", "timeline"):
        assert "processes of cc1 that ended before" in warnings(daemon, report)
        assert "max-disk" not in warnings(daemon, report, "--service", "api")
    refused = daemon.ctl("diff", "--service", "cc1", "--base-service", "api", "--normalize",
                         status=2)
    assert "--since" in refused.stderr


def test_a_service_with_too_many_stacks_neither_evicts_nor_blocks_the_others(new_daemon):
    daemon, clock = start_at_noon(new_daemon, "--max-disk", "2MiB")
    now_ms = clock.now_ms()
    quiet = send_history(Sender(daemon, 20, service="api").connect(), now_ms, 30, 10, 120)
    rows = daemon.sql("SELECT * FROM windows")
    hog = Sender(daemon, contexts=4000, depth=100, service="hog", build_id=b"\xb2" * 20).connect()
    for _ in range(3):
        hog.store(time_ms=now_ms)
    assert set(rows) <= set(daemon.sql("SELECT * FROM windows"))
    quiet.store(time_ms=now_ms)
    assert totals(daemon, "--service", "hog") == sent_by(hog)
    assert totals(daemon, "--service", "api") == sent_by(quiet)
    since = ["--since", (now_ms - 100 * MINUTE) // 1000]
    assert totals(daemon, "--service", "api", *since)[0] == 101 * 20
    assert totals(daemon, *since)[0] >= 101 * 20 + sent_by(hog)[0]
    assert "stacks of hog from before" in warnings(daemon, "query", "--focus", "main")


def test_when_running_processes_alone_are_too_much_senders_wait_and_history_stays(new_daemon):
    daemon, clock = start_at_noon(new_daemon)
    shrink(daemon, 1 << 20)
    quiet = send_history(Sender(daemon, service="api").connect(), clock.now_ms(), 30)
    before = sent_by(quiet)
    hog = Sender(daemon, contexts=4000, depth=100, service="hog").connect()
    hog.store(live=1, time_ms=clock.now_ms())
    quiet.send(quiet.numbered(time_ms=clock.now_ms()))
    assert "max-disk" in wait_for(lambda: daemon.json("status")["database"]["error"])
    assert totals(daemon, "--service", "api") == before
    shrink(daemon, 1 << 30)
    assert quiet.acknowledged() and totals(daemon, "--service", "api") == sent_by(quiet)
    assert not daemon.json("status")["database"]["error"]


def test_a_level_stays_right_in_an_hour_that_has_lost_minutes(new_daemon):
    daemon, clock = start_at_noon(new_daemon)
    hour_ms = clock.now_ms() // HOUR * HOUR - 2 * HOUR
    clock.wait(30 * MINUTE)
    holder = Sender(daemon, contexts=1).connect()
    for minute, live in ((-10, 1), (2, 2), (58, 3)):
        holder.store(live=live, time_ms=hour_ms + minute * MINUTE)
    send_history(Sender(daemon, contexts=500).connect(), hour_ms + 2 * HOUR, minutes=120)
    shrink(daemon, used_bytes(daemon) * 99 // 100)
    [(since_ms,)] = daemon.sql("SELECT before_ms FROM evictions WHERE kind = 0")
    assert hour_ms + 2 * MINUTE < since_ms < hour_ms + 50 * MINUTE
    assert daemon.query("--since", since_ms // 1000, "--until",
                        (hour_ms + 55 * MINUTE) // 1000)["total"]["live_objects"] == 2


def deploy(daemon, number, time_ms, contexts=100, ending=wire.GOODBYE, **options):
    sender = Sender(daemon, contexts, build_id=bytes([number]) * 20, started_ms=time_ms, **options)
    return sender.connect().store(live=1, ending=ending, time_ms=time_ms)


def stacks_of(daemon, number):
    return sum(bool(row["frames"]) for row in daemon.query("--build", f"{number:02x}" * 20)["rows"])


@pytest.mark.parametrize("apart, one_service", [(DAY, True), (0, True), (0, False)])
def test_the_oldest_builds_fold_so_that_a_new_one_gets_its_stacks(new_daemon, apart, one_service):
    daemon = new_daemon("--max-contexts", 1000).start()
    now_ms = wire.now_ms()
    running = deploy(daemon, 0, now_ms - 30 * DAY, ending=None)
    builds = [deploy(daemon, n, now_ms - (25 - n) * apart,
                     service="api" if one_service else f"job{n}") for n in range(1, 26)]
    kept = [n for n in range(26) if stacks_of(daemon, n)]
    assert kept == [0, *range(kept[1], 26)] and 8 <= len(kept) <= 10
    assert all(stacks_of(daemon, n) == 100 for n in kept)
    assert totals(daemon) == sent_by(running, *builds)
    assert totals(daemon, "--build", "01" * 20) == sent_by(builds[0])
    assert daemon.counters()["limit_contexts"] == 0
    assert daemon.sql("SELECT contexts, series FROM quotas") == [
        (count(daemon, "contexts"), count(daemon, "series"))]


def test_a_noisy_service_folds_its_own_builds_once_it_has_half_of_max_contexts(new_daemon):
    daemon = new_daemon("--max-contexts", 1000).start()
    for n in range(1, 4):
        deploy(daemon, n, wire.now_ms() - (9 - n) * DAY, service="quiet")
    for n in range(4, 30):
        deploy(daemon, n, wire.now_ms(), service="noisy")
    assert [stacks_of(daemon, n) for n in (1, 2, 3, 4, 29)] == [100, 100, 100, 0, 100]


@pytest.mark.parametrize("seed", range(3))
def test_folding_changes_no_total_at_any_time(new_daemon, seed):
    draw = random.Random(seed)
    daemon, clock = start_at_noon(new_daemon, "--max-contexts", 60)
    now_ms = clock.now_ms()
    times = [now_ms - draw.randrange(span) for span in (9 * DAY, 2 * DAY, 8 * HOUR, HOUR) * 12]
    for _ in range(3):
        old = Sender(daemon, 50, started_ms=now_ms - 9 * DAY, sample_bytes=4096).connect()
        for time_ms in sorted(draw.sample(times, 30)):
            sizes = {n: draw.randrange(4) for n in draw.sample(old.numbers, 10)}
            old.report(*(old.record(n, (9, 9 * n, 1, 72, 72 * n * n),
                                    {"AllocCount": 1, "MaxSize": n},
                                    (k, k * n, k, 6 * k, 6 * k * n * n))
                         for n, k in sizes.items()), time_ms=time_ms)
        old.report(wire.status(draw.choice([wire.GOODBYE, wire.EXEC]), 0), time_ms=now_ms)
        old.sync()

    def answers():
        build = ["--build", "b1"]
        points = [daemon.json("timeline", *build, "--by", metric, "--until", now_ms // 1000,
                              "--since", (now_ms - span) // 1000)["rows"]
                  for metric in ("live-bytes", "allocs")
                  for span in (50 * MINUTE, 5 * HOUR, 3 * DAY, 10 * DAY)]
        ends = [daemon.query(*build, "--group", "service", "--until", time_ms // 1000)["rows"]
                for time_ms in times[:8]]
        keys = "allocs", "live_bytes", "live_objects", "standard_error"
        return points, [[row[key] for key in keys] + [row["mib"] and row["mib"]["MaxSize"]]
                        for rows in ends for row in rows]

    before = answers()
    deploy(daemon, 2, now_ms, contexts=50)
    assert (stacks_of(daemon, 0xb1), stacks_of(daemon, 2)) == (0, 50)
    assert answers() == before


def test_a_collector_keeps_its_quiet_services_and_its_summed_levels(fleet):
    collector = fleet.collector()
    host = fleet.host("one", collector.url).start()
    now_ms = wire.now_ms()
    quiet = send_history(Sender(host, 5, service="api").connect(), now_ms, 60, live=True)
    send_history(Sender(host, 500, service="big").connect(), now_ms, 60, live=True)
    drain(host)
    shrink(collector, used_bytes(collector) // 2)
    assert totals(collector, "--service", "api") == sent_by(quiet)
    [(since_ms,)] = collector.sql("SELECT before_ms FROM evictions WHERE kind = 2")

    def levels(daemon, *filters):
        rows = daemon.json("timeline", "--by", "live-bytes", "--since", "70d", "--step", "1d",
                           *filters)["rows"]
        return [row["value"] for row in rows if filters or ms(row["time"]) >= since_ms]

    assert levels(collector) == levels(host)
    assert levels(collector, "--service", "api") == levels(host, "--service", "api")


def test_status_foretells_how_many_days_will_fit(new_daemon):
    daemon, clock = start_at_noon(new_daemon, "--max-disk", "2MiB")
    assert daemon.json("status")["retention"]["days_that_fit"] is None
    for day in range(200):
        clock.wait(DAY)
        Sender(daemon, 200, depth=8, build_id=bytes([day]) * 20, started_ms=clock.now_ms()) \
            .connect().store(ending=wire.GOODBYE, time_ms=clock.now_ms()).close()
        if day == 4:
            foretold = daemon.json("status")["retention"]["days_that_fit"]
            assert f"about {foretold} at the present rate" in daemon.ctl("status").stdout
        if count(daemon, "evictions WHERE kind = 2"):
            break
    assert 0.7 * day < foretold < 1.1 * day
