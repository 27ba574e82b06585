"""What a collector keeps, and what it answers."""
import json
import signal

import pytest

from support import estate, traffic, wire
from support.fleet import configure, drain
from support.paths import BUILD, ROOT
from support.profiles import DAY, HOUR, MINUTE, Binary, Process, seconds, sites
from support.programs import build, run
from support.traffic import Sender, sent_by, totals
from support.waiting import wait_for
from support.web import drive, serving


@pytest.fixture
def start_ms():
    return wire.now_ms() // HOUR * HOUR - 3 * HOUR


@pytest.fixture
def filled(fleet, work, start_ms):
    collector = fleet.collector()
    hosts = [fleet.host(f"web-{n}", collector.url).start() for n in range(3)]
    fleet.running = estate.fill_all(hosts, start_ms, work)
    drain(*hosts)
    return collector, hosts


def total(daemon, *filters):
    return daemon.json("query", *filters)["total"]


def sum_of(totals):
    return {key: sum(each[key] or 0 for each in totals) for key in totals[0]}


def values(daemon, *options):
    return {row["time"]: row["value"] for row in daemon.json("timeline", *options)["rows"]}


def test_minutes_are_summed_over_hosts_and_hosts_are_kept_by_the_hour(filled, start_ms):
    collector, hosts = filled
    minutes = ["--since", seconds(start_ms + 10 * MINUTE), "--until",
               seconds(start_ms + 50 * MINUTE)]
    hour = ["--since", seconds(start_ms), "--until", seconds(start_ms + HOUR)]
    for filters in ([], minutes, hour, ["--service", "batch", *minutes]):
        assert total(collector, *filters) == sum_of([total(host, *filters) for host in hosts])
    widened = collector.json("query", "--host", "web-1", *minutes)
    expected = hosts[1].json("query", *hour)
    assert (widened["range"], widened["rows"]) == (expected["range"], expected["rows"])
    assert total(collector, "--label", f"owner={estate.ODD}") == total(hosts[1], "--service", "api")
    assert collector.sql("SELECT DISTINCT kind, resolution FROM windows JOIN series ON id = series"
                         " ORDER BY 1, 2") == [(1, 3), (2, 0), (2, 1), (2, 2)]
    for metric in ("live-bytes", "alloc-bytes"):
        options = ["--by", metric, "--step", "10m", "--since", seconds(start_ms), "--until",
                   seconds(start_ms + 2 * HOUR)]
        assert values(collector, *options) == sum_of([values(host, *options) for host in hosts])
    options = ["--by", "live-bytes", "--step", "1h", "--since", seconds(start_ms - 5 * HOUR),
               *hour[2:]]
    assert values(collector, "--host", "web-2", *options) == values(hosts[2], *options)


def test_every_report_and_export_works_over_tls(fleet, filled, work):
    collector, hosts = filled
    elsewhere = {"MEMPROFD_RUNTIME_DIR": str(work / "nowhere")}

    def ask(*arguments, **options):
        return collector.ctl(*arguments, *fleet.reading(collector), env=elsewhere, **options)

    def answer(*arguments):
        return json.loads(ask(*arguments, "--json").stdout)

    (rising,) = answer("growth", "--build", estate.BINARIES[0].build_id.hex())["rows"]
    assert rising["frames"][0]["function"] == "leak" and "leak" in ask("show", rising["id"]).stdout
    assert sites(answer("diff", "--host", "web-2", "--base-host", "web-0", "--service",
                        "api"))[0][0] == "leak"
    cold = answer("cold", "--service", "api", "--cold-density", "0.001")["rows"]
    assert sorted(row["hosts"]["cold"] for row in cold) == [1, 1]
    assert answer("sanstats")["total"]["count"] == 21
    assert answer("stats")["total"]["mallocs"] == sum(host.json("stats")["total"]["mallocs"]
                                                      for host in hosts)
    services = {row["service"]: row for row in answer("services")["rows"]}
    assert services["hints"]["hosts"] and sorted(services["api"]["hosts"]) == ["web-0", "web-1",
                                                                               "web-2"]
    assert services["api"]["allocs"] == total(collector, "--service", "api")["allocs"]
    assert {"a", "b", estate.ODD} <= {row["value"] for row in answer("labels")["rows"]}
    assert answer("status")["host"] == "collector" and "web-1" in ask("hosts", "--csv").stdout
    for name in ("memprof", "raw", "yaml", "text", "pprof", "folded", "svg"):
        assert answer("export", "--format", name, "-o", work / "out")["contexts"]
    unmatched = ask("query", "--host", "web-9")
    assert "the choices are" in unmatched.stdout + unmatched.stderr
    ask("query", "--group", "planet", status=2)
    for command in (["delete", "--all"], ["symbols", "add", collector.command[0]],
                    ["backup", work / "copy"]):
        by_variable = {"MEMPROFD_SERVER": collector.url}
        assert "this machine" in collector.ctl(*command, env=by_variable, status=2).stderr


@pytest.mark.release_only
def test_the_page_works_against_a_collector(fleet, filled, work):
    collector, _ = filled
    with serving(collector, *map(str, fleet.reading(collector)),
                 env={"MEMPROFD_RUNTIME_DIR": str(work)}) as url:
        assert float(drive("first_flame.mjs", url + "?view=profile").split()[0]) > 0


def test_symbols_travel_and_can_be_added_at_either_end(fleet, work):
    collector = fleet.collector()
    host = fleet.host("web", collector.url).start()
    binaries = [Binary("added_at_the_host"), Binary("added_at_the_collector")]
    for binary in binaries:
        process = Process(host, binary, symbols=False)
        process.store(process.churn(next(iter(binary.addresses)), 1, 8))
    drain(host)
    assert [name for name, _ in sites(collector.query())] == [None, None]
    for daemon, binary in zip((host, collector), binaries):
        (work / "file").write_bytes(binary.content)
        daemon.ctl("symbols", "add", work / "file")
    drain(host)
    assert {name for name, _ in sites(collector.query())} == {"added_at_the_host",
                                                              "added_at_the_collector"}


def test_a_real_program_is_seen_as_on_its_host(fleet):
    collector = fleet.collector()
    host = fleet.host("web", collector.url).start()
    host.ctl("run", "--sample", "all", "--", build("symbols.cpp"))
    drain(host)
    assert collector.query()["rows"] == host.query()["rows"]
    assert collector.json("stats")["rows"] == host.json("stats")["rows"]


def test_rows_by_host_have_their_own_retention(filled):
    collector, _ = filled
    before = total(collector)
    configure(collector, keep_hosts="1h").process.send_signal(signal.SIGHUP)
    wait_for(lambda: not collector.sql(
        "SELECT 1 FROM windows JOIN series ON id = series WHERE kind = 1"))
    assert total(collector) == before
    by_host = collector.json("query", "--group", "host")
    assert by_host["total"] == {**before, "allocs": 0,
                                "alloc_bytes": 0} and by_host["range"]["since"]
    assert total(collector, "--group", "host", "--until",
                 "1s")["live_bytes"] == before["live_bytes"]


def test_a_full_collector_gives_up_its_rows_by_host_first(fleet, start_ms):
    collector, senders = fleet.collector(max_disk="2MiB"), []
    for number in range(2):
        host = fleet.host(f"web-{number}", collector.url).start()
        for zone in range(20):
            senders.append(Sender(host, contexts=4000, labels={"zone": str(zone)}).connect())
            senders[-1].store(time_ms=start_ms)
        drain(host)
    assert "gives up its oldest hours by host" in collector.log and "minutes" not in collector.log
    assert totals(collector) == traffic.stored(collector, 0) == sent_by(*senders)
    by_host = collector.query("--group", "host")
    assert by_host["total"]["allocs"] == 0 and by_host["range"]["since"]


def test_all_that_was_forwarded_expires(fleet):
    collector = fleet.collector()
    host = fleet.host("web", collector.url).start()
    for ending in (wire.GOODBYE, wire.EXEC):
        time_ms = wire.now_ms() - 5 * DAY
        sender = Sender(host, started_ms=time_ms).connect().store(live=2, time_ms=time_ms)
        sender.store(live=1, time_ms=time_ms + HOUR, ending=ending)
    drain(host)
    tables = ["windows", "summed_live", "levels", "live", "processes", "series", "contexts",
              "modules"]
    assert all(traffic.count(collector, table) for table in tables)
    configure(collector, keep_days="2d").process.send_signal(signal.SIGHUP)
    try:
        wait_for(lambda: not any(traffic.count(collector, table) for table in tables))
    finally:
        print({table: collector.sql(f"SELECT * FROM {table}") for table in tables})
    later = Sender(host).connect().store()
    drain(host)
    assert totals(collector) == sent_by(later)


def test_deleting_on_a_collector(filled):
    collector, _ = filled
    assert "summed over hosts" in collector.ctl("delete", "--host", "web-1", status=2).stderr
    collector.ctl("delete", "--service", "batch")
    assert "batch" not in [row["service"] for row in collector.json("services")["rows"]]
    assert not collector.sql("SELECT 1 FROM series WHERE service = 'batch'")
    collector.ctl("delete", "--all")
    assert traffic.count(collector, "windows") == 0 and total(collector)["live_bytes"] > 0


@pytest.mark.release_only
@pytest.mark.parametrize("options", [[], ["--clickhouse"]])
def test_the_demonstration(options):
    output = run(ROOT / "tests/fleet_demo.sh", BUILD / "bin", *options).stdout
    assert all(f"host-{number}" in output.split("memprofctl query")[1] for number in (1, 2, 3))
