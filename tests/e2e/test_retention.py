"""Expiry by age, on an injected clock."""
import glob
import os

import pytest

from support import wire
from support.faults import start_at_noon
from support.programs import build, build_id
from support.traffic import DAY, HOUR, MINUTE, Sender, count, sent_by, stored, totals, used_bytes
from support.waiting import wait_for

MIB = 2**20


def limits(daemon):
    return [since for (since,) in daemon.sql("SELECT complete_since_ms FROM resolutions")]


def wait_until_swept(daemon, clock, keep_minutes=6 * HOUR):
    expected = (clock.now_ms() - keep_minutes) // HOUR * HOUR
    wait_for(lambda: limits(daemon)[0] >= expected and
             not count(daemon, "resolutions WHERE swept_before_ms != complete_since_ms"))


def test_minutes_go_first_then_hours_then_everything(new_daemon):
    daemon, clock = start_at_noon(new_daemon)
    program, added = build("service.c"), build("service.c", "-O0")
    sender = Sender(daemon, build_id=bytes.fromhex(build_id(program))).connect()
    sender.module(2, sender.build_id, file=program)
    sender.store(live=2, ending=wire.GOODBYE, time_ms=clock.now_ms()).close()
    daemon.ctl("symbols", "add", added)
    wait_for(lambda: len(glob.glob(f"{daemon.state_dir}/symbols/*/*/*")) == 2)

    for passed, kept in [(6 * HOUR, [0, 1, 2]), (HOUR, [1, 2]), (7 * DAY, [1, 2]), (DAY, [2]),
                         (357 * DAY, [2]), (DAY, [])]:
        clock.wait(passed)
        wait_until_swept(daemon, clock)
        for table in ("windows", "levels"):
            assert daemon.sql(f"SELECT DISTINCT resolution FROM {table} ORDER BY 1") == [
                (resolution,) for resolution in kept]
        assert totals(daemon) == (sent_by(sender) if kept else (0, 0))
    for table in ("series", "processes", "live", "contexts", "locations", "frames", "modules"):
        assert count(daemon, table) == 0, table
    wait_for(lambda: not glob.glob(f"{daemon.state_dir}/symbols/*/*"))


def test_a_running_process_keeps_its_level_its_stacks_and_its_files(new_daemon):
    daemon, clock = start_at_noon(new_daemon, "--keep-days", "2d")
    program = build("service.c")
    sender = Sender(daemon).connect()
    sender.module(2, bytes.fromhex(build_id(program)), file=program)
    for live in (1, 2, 3):
        sender.store(live=live, time_ms=clock.now_ms())
        clock.wait(DAY)
    clock.wait(5 * DAY)
    wait_until_swept(daemon, clock)
    assert count(daemon, "windows") == 0 and count(daemon, "levels") == 3
    yesterday = (clock.now_ms() - DAY) // 1000
    for filters in ([], ["--until", yesterday]):
        assert daemon.query(*filters)["total"]["live_bytes"] == 3 * 6
    daemon.stop()
    assert len(list(daemon.state_dir.glob("symbols/*/*/*"))) == 1


@pytest.mark.parametrize("step", [400 * DAY, -400 * DAY])
def test_a_clock_step_expires_nothing_and_loses_nothing(new_daemon, step):
    daemon, clock = start_at_noon(new_daemon)
    sender = Sender(daemon).connect().store(live=1, time_ms=clock.now_ms())
    before = limits(daemon)
    clock.step(step)
    sender.store(live=2, time_ms=clock.now_ms()).store(live=3, time_ms=clock.now_ms())
    clock.step(-step)
    sender.store(live=4, time_ms=clock.now_ms()).store(time_ms=clock.now_ms())
    assert limits(daemon) == before
    assert totals(daemon) == sent_by(sender)
    assert daemon.query()["total"]["live_objects"] == 4 * 3
    [(reported_ms,)] = daemon.sql("SELECT reported_ms FROM processes")
    assert abs(reported_ms - clock.now_ms()) < HOUR


def test_it_recovers_from_a_clock_that_was_ahead_at_its_start(new_daemon):
    daemon, clock = start_at_noon(new_daemon)
    daemon.stop()
    clock.step(400 * DAY)
    daemon.start()
    clock.step(-400 * DAY)
    sender = Sender(daemon).connect().store(time_ms=clock.now_ms())
    assert totals(daemon) == sent_by(sender)
    clock.wait(HOUR)
    wait_for(lambda: limits(daemon)[0] < clock.now_ms() + 2 * MINUTE)
    clock.wait(2 * MINUTE)
    sender.store(time_ms=clock.now_ms())
    assert totals(daemon) == sent_by(sender) and stored(daemon, 0) == (3, 6)


def test_a_senders_clock_moves_only_its_own_data(daemon):
    ahead = Sender(daemon, service="ahead").connect().store(time_ms=wire.now_ms() + 400 * DAY)
    assert daemon.sql("SELECT max(start_ms) FROM windows")[0][0] <= wire.now_ms()
    ahead.store(time_ms=0)
    assert totals(daemon, "--since", "1h") == sent_by(ahead)


def test_a_new_window_size_keeps_the_totals(daemon):
    sender = Sender(daemon).connect().store()
    daemon.stop()
    daemon.command += ["--window", "1s"]
    daemon.start()
    sender.connect().store()
    assert totals(daemon) == totals(daemon, "--since", "10m") == sent_by(sender)


@pytest.mark.release_only
def test_disk_and_memory_level_off_over_ninety_days(new_daemon, work):
    daemon, clock = start_at_noon(new_daemon, "--keep-days", "30d")
    program = bytearray(build("service.c").read_bytes())
    at = program.index(bytes.fromhex(build_id(build("service.c"))))
    sizes = []
    for day in range(90):
        clock.wait(DAY)
        program[at:at + 20] = build_of_the_day = os.urandom(20)
        (work / f"build{day}").write_bytes(program)
        for service in ("api", "worker"):
            sender = Sender(daemon, 50, depth=8, service=service, build_id=build_of_the_day,
                            started_ms=clock.now_ms() - 3 * HOUR).connect()
            sender.module(2, build_of_the_day, file=work / f"build{day}")
            for ago in (3, 2, 1):
                sender.send(sender.numbered(live=ago, time_ms=clock.now_ms() - ago * HOUR))
            sender.send(sender.numbered(ending=wire.GOODBYE, time_ms=clock.now_ms()))
            sender.close()
        daemon.sync()
        if day in (14, 44, 89):
            wait_until_swept(daemon, clock)
            wait_for(lambda: not count(daemon, "locations WHERE pending"))
            wait_for(lambda: len(glob.glob(f"{daemon.state_dir}/symbols/*/*/*")) ==
                     min(day + 1, 31))
            sizes.append((used_bytes(daemon), daemon.json("status")["resident_bytes"]))
    early, middle, late = sizes
    assert early[0] < 0.8 * middle[0] and late[0] < 1.1 * middle[0]
    assert late[1] < middle[1] + 4 * MIB
    assert [count(daemon, table) for table in ("series", "processes", "modules", "contexts")] == [
        2 * 31, 2 * 31, 31, 50 * 31]
    assert totals(daemon)[0] == 31 * 2 * 4 * 50
    daemon.stop()
    assert daemon.database.stat().st_size < 1.3 * middle[0]


def test_an_upload_is_not_abandoned_because_the_daemons_clock_is_ahead(new_daemon):
    daemon, clock = start_at_noon(new_daemon)
    content = build("service.c").read_bytes()
    target = f"/v1/symbols?upload=a1&size={len(content)}&offset="
    assert daemon.http(target + "0", "POST", content[:100]).status == 200
    clock.wait(2 * DAY)
    daemon.ctl("symbols", "add", build("service.c", "-O0"))
    assert daemon.http(target + "100", "POST", content[100:]).status == 200
