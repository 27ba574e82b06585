"""A cluster stays right while its shards, its tables and the retention settings change."""
import concurrent.futures
import itertools
import re
import signal
import time

import pytest

from support import llvm, wire
from support.clickhouse import Cluster, Engine, cluster_state, collector_over, push
from support.fleet import configure, drain
from support.paths import ROOT
from support.profiles import DAY, HOUR, Binary, Process, seconds, sites
from support.traffic import Sender, sent_by, totals
from support.waiting import wait_for

MANUAL = (ROOT / "docs/clickhouse.md").read_text()
CREATE, REBALANCE = (line.split() for line in re.findall(r"^ *memprofctl (.*)", MANUAL, re.M))
TABLES = ["series", "contexts", "locations", "processes", "windows", "sanitizer_stats", "live",
          "levels", "summed_live", "hosts", "resolutions", "peaks", "unfreed"]


@pytest.fixture
def cluster(work):
    with Cluster(work) as running:
        yield running


@pytest.fixture(params=["two shards",
                        pytest.param("a current engine", marks=pytest.mark.release_only)])
def store(request, work, fleet):
    with Cluster(work) if request.param == "two shards" else Engine(
            work, fleet.certificate, fleet.key) as running:
        yield running


def restart(collector, **settings):
    collector.stop()
    return configure(collector, **settings).start()


def refusal(collector):
    result = collector.ctl("query", status=1)
    assert not result.stdout
    return result.stderr


def states(collector):
    return [row["state"] for row in collector.json("processes", "--limit", 0)["rows"]]


def running_senders(fleet, collector):
    host = fleet.host("web", collector.url).start()
    senders = [Sender(host, contexts=40).connect().store(live=1) for _ in range(6)]
    drain(host)
    push(collector)
    return host, senders


def end_and_compare(collector, host, senders):
    for sender in senders:
        sender.store(count=10, live=0, ending=wire.GOODBYE)
    drain(host)
    push(collector)
    assert totals(collector) == sent_by(*senders) and states(collector) == ["exited"] * 6
    assert collector.query()["rows"] == host.query()["rows"]


@pytest.mark.parametrize("shards, leaving", [((0, 1, 2), ()), ((1, 0), ()), ((0,), (1,))])
@pytest.mark.release_only
def test_changed_shards_are_refused_until_the_rows_have_moved(fleet, cluster, shards, leaving):
    collector = collector_over(fleet, cluster)
    host, senders = running_senders(fleet, collector)
    cluster.arrange(*shards, leaving=leaving)
    assert "cluster rebalance" in refusal(collector)
    for sender in senders:
        sender.store(live=2)
    drain(host)
    wait_for(lambda: "shards differ" in (cluster_state(collector)["error"] or ""))
    if leaving:
        restart(collector, clickhouse=cluster.shards[0].url)
        assert "lists only 1" in collector.ctl(*REBALANCE, status=2).stderr
    restart(collector, **cluster.settings)
    assert collector.ctl(*CREATE, status=None).returncode
    assert "on their new shards" in collector.ctl(*REBALANCE).stdout
    assert [shard.sql("SELECT count() FROM memprofd.windows_local") != "0\n"
            for shard in cluster.shards] == [True] * len(shards) + [False] * len(leaving)
    restart(collector, **cluster.arrange(*shards).settings)
    end_and_compare(collector, host, senders)


def test_a_single_server_becomes_a_cluster_though_the_move_is_interrupted(fleet, cluster):
    collector = fleet.collector(**{**cluster.settings, "clickhouse": cluster.shards[0].url},
                                clickhouse_interval="100ms")
    collector.ctl("cluster", "create")
    host, senders = running_senders(fleet, collector)
    restart(collector, **cluster.settings)
    assert "cluster rebalance" in collector.ctl(*CREATE, status=1).stderr
    # The second server cannot take its share of this table, which stops the move half-way.
    cluster.shards[1].sql("CREATE DATABASE memprofd")
    cluster.shards[1].sql("CREATE TABLE memprofd.windows_moving (a Int8) ENGINE = Memory")
    collector.ctl(*REBALANCE, status=1)
    assert cluster.shards[0].sql("SELECT count() FROM memprofd.windows_moving") != "0\n"
    assert "being moved" in refusal(collector)
    cluster.shards[1].sql("DROP TABLE memprofd.windows_moving")
    collector.ctl(*REBALANCE)
    assert totals(collector) == sent_by(*senders)
    end_and_compare(collector, host, senders)


@pytest.mark.release_only
def test_a_current_engine_can_move_its_rows_and_be_taken_over(fleet, work):
    with Engine(work, fleet.certificate, fleet.key) as engine:
        collector = collector_over(fleet, engine)
        host, senders = running_senders(fleet, collector)
        collector.ctl(*REBALANCE)
        assert "TTL expires" in engine.sql("SHOW CREATE TABLE memprofd.windows_local")
        engine.sql("DROP TABLE memprofd.layout")
        end_and_compare(collector, host, senders)
        assert engine.sql("SELECT DISTINCT shards FROM memprofd.layout") == "1\n"


@pytest.mark.release_only
def test_replicas_and_servers_that_disagree_are_refused(fleet, cluster):
    collector = fleet.collector(**cluster.arrange((0, 1)).settings)
    for command in (CREATE, REBALANCE):
        assert "has replicas" in collector.ctl(*command, status=2).stderr
    first, second = cluster.arrange(0, 1).shards
    second.kill()
    second.configure([[second], [first]])
    second.start()
    assert "different definitions" in collector.ctl(*CREATE, status=2).stderr
    assert first.sql("SHOW DATABASES").split() == ["default", "system"]


def load_the_first_releases(cluster):
    statements = (ROOT / "tests/clickhouse/first-release.sql").read_text().split(";\n")[:-1]
    for statement in statements:
        for shard in cluster.shards[:1 if statement.startswith("INSERT") else None]:
            shard.sql(statement)


def assert_whole(collector):
    answer = collector.query("--service", "api")
    assert sites(answer) == [(f"f{n}", 100 * n) for n in range(8, 0, -1)]
    assert answer["total"]["live_bytes"] == 36 and "running" in states(collector)


def test_the_first_releases_tables_are_taken_over_whole(fleet, cluster):
    load_the_first_releases(cluster)
    # As if this table had been added since.
    for shard, suffix in itertools.product(cluster.shards, ["", "_local"]):
        shard.sql(f"DROP TABLE memprofd.sanitizer_stats{suffix}")
    collector = fleet.collector(**cluster.settings, clickhouse_interval="100ms", keep_days="20000d")
    assert_whole(collector)
    assert cluster.shards[1].sql("SELECT count() FROM memprofd.sanitizer_stats") == "0\n"
    sender = Sender(collector, service="new").connect().store()
    push(collector)
    assert totals(collector, "--service", "new") == sent_by(sender)
    collector.ctl(*CREATE)
    assert_whole(collector)
    cluster.arrange(1, 0)
    assert "shards differ" in refusal(collector)


@pytest.mark.parametrize("shards, cause", [((0, 1, 2), "belong to another shard"),
                                           (((0, 1),), "has replicas")])
@pytest.mark.release_only
def test_the_first_releases_tables_are_not_trusted_after_a_change(fleet, cluster, shards, cause):
    load_the_first_releases(cluster)
    collector = fleet.collector(**cluster.arrange(*shards).settings, keep_days="20000d")
    assert cause in refusal(collector)
    restart(collector, **cluster.arrange(0, 1, 2).settings)
    assert "cluster rebalance" in collector.ctl(*CREATE, status=1).stderr
    collector.ctl(*REBALANCE)
    assert_whole(collector)


def test_columns_can_be_added_before_or_after_an_upgrade(fleet, store):
    collector = collector_over(fleet, store)

    def alter(table, change):
        for shard in store.shards:
            for suffix in ["_local", ""] if store.creation else [""]:
                shard.sql(f"ALTER TABLE memprofd.{table}{suffix} {change}")

    for table in TABLES:
        alter(table, "ADD COLUMN of_a_later_release String AFTER expires")
    alter("windows", "DROP COLUMN MaxSize")
    sender = Sender(collector).connect().store()
    wait_for(lambda: "MaxSize" in (cluster_state(collector)["error"] or ""))
    assert "cluster create" in cluster_state(collector)["hint"], cluster_state(collector)["error"]
    collector.ctl("cluster", "create", *store.creation)
    push(collector)
    assert totals(collector) == sent_by(sender)
    assert collector.query()["rows"][0]["mib"]["MaxSize"] == 3
    store.shards[0].sql("INSERT INTO memprofd.layout (revision, schema_version) VALUES (9, 1000)")
    assert "upgrade memprofd" in refusal(collector)


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.release_only
def test_a_newer_row_never_expires_before_an_older_one(fleet, cluster, recorded):
    """The first release did not record the settings under which it wrote."""
    collector = collector_over(fleet, cluster)
    host, senders = running_senders(fleet, collector)
    collector.stop()
    if not recorded:
        llvm.run("sqlite3", collector.database, "UPDATE resolutions SET cluster_keep_ms = NULL")
    restart(collector, keep_days="30d", **dict(keep_hosts="2d") if recorded else {})
    end_and_compare(collector, host, senders)
    collector.stop()
    shard = cluster.shards[0]
    for table in TABLES:
        key = shard.sql("SELECT sorting_key FROM system.tables"
                        f" WHERE database = 'memprofd' AND name = '{table}_local'")
        assert shard.sql(f"SELECT 1 FROM memprofd.{table} GROUP BY {key}"
                         " HAVING argMax(expires, version) < max(expires)") == "", table


def test_reports_follow_a_changed_keep_days_at_once(fleet, cluster):
    collector, now_ms = collector_over(fleet, cluster, keep_days="60d"), wire.now_ms()
    process = Process(collector, Binary("f"), started_ms=0)
    for days, count in [(50, 1), (10, 10)]:
        process.store(process.churn("f", count, 1), time_ms=now_ms - days * DAY)
    push(collector)
    assert totals(collector) == (11, 11)
    configure(collector, keep_days="300d").process.send_signal(signal.SIGHUP)
    wait_for(lambda: cluster.shards[0].sql(
        "SELECT min(expires) > today() + 240 FROM memprofd.windows FINAL WHERE resolution = 2"
    ) == "1\n")
    assert totals(collector) == (11, 11)
    assert totals(restart(collector, keep_days="30d")) == (10, 10)


@pytest.mark.release_only
def test_a_longer_keep_minutes_does_not_claim_the_minutes_that_have_expired(fleet, cluster):
    collector = collector_over(fleet, cluster)
    time_ms = wire.now_ms() // HOUR * HOUR - 5 * HOUR + HOUR // 2
    sender = Sender(collector).connect().store(time_ms=time_ms)
    push(collector)
    restart(collector, keep_minutes="1h")
    wait_for(lambda: not collector.sql("SELECT 1 FROM windows WHERE resolution = 0"))
    for shard in cluster.shards:
        shard.sql("ALTER TABLE memprofd.windows_local DELETE WHERE resolution = 0")
    wait_for(lambda: not shard.sql("SELECT 1 FROM memprofd.windows WHERE resolution = 0"))
    restart(collector, keep_minutes="2d")
    wait_for(lambda: totals(collector, "--since", seconds(time_ms), "--until",
                            seconds(time_ms + 1)) == sent_by(sender))


@pytest.mark.release_only
def test_a_slow_query_runs_once_and_is_stopped(fleet, cluster):
    collector = collector_over(fleet, cluster)
    Sender(collector).connect().store()
    push(collector)
    collector = restart(collector, clickhouse_interval="1h")
    for shard in cluster.shards:
        shard.sql("DROP TABLE memprofd.contexts_local")
        shard.sql("CREATE VIEW memprofd.contexts_local AS SELECT toString(sleepEachRow(0.00001))"
                  " AS hash FROM system.numbers")
    seen = set()

    def running():
        ids = {line for shard in cluster.shards for line in shard.sql(
            "SELECT query_id FROM system.processes WHERE query LIKE 'SELECT DISTINCT%'").split()}
        seen.update(ids)
        time.sleep(0.2)
        return ids

    with concurrent.futures.ThreadPoolExecutor() as pool:
        asking = pool.submit(collector.ctl, "show", "abcdef", status=1)
        wait_for(running)
        wait_for(lambda: not running(), timeout=40)
        assert "took too long" in asking.result(timeout=10).stderr
    assert len(seen) == len(cluster.shards) and not running()


@pytest.mark.release_only
def test_every_statement_of_the_manual(fleet, store):
    collector = collector_over(fleet, store)
    host = fleet.host("web", collector.url).start()
    for service, count in [("api", 3), ("db", 1)]:
        process = Process(host, Binary(f"in_{service}"), service)
        process.store(process.at(f"in_{service}", allocated=(count, count * 10), live=(1, 10)))
    drain(host)
    push(collector)
    by_service, by_function, find_ids, *deletions = re.findall(
        r"(.*?);\n", "".join(re.findall(r"```sql\n(.*?)```", MANUAL, re.S)), re.S)
    for shard in store.shards:
        assert shard.sql(by_service) == "api\t30\ndb\t10\n"
        assert shard.sql(by_function) == "in_api\t30\nin_db\t10\n"
    ids = shard.sql(find_ids).strip()
    for shard in store.shards:
        for deletion in deletions:
            statement = deletion if store.creation else deletion.replace("_local", "")
            shard.sql(statement.replace("IDS", ids))
    for table in shard.sql("SELECT table FROM system.columns WHERE database = 'memprofd'"
                           " AND name = 'series'").split():
        wait_for(lambda: not shard.sql(f"SELECT 1 FROM memprofd.{table} WHERE series IN ({ids})"))
    wait_for(lambda: not shard.sql(find_ids).strip())
    assert totals(collector) == (1, 10) and states(collector) == ["running"]
