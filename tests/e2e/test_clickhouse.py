"""A collector's rows reach ClickHouse, whatever goes wrong on the way."""
import re
import signal

import pytest

from support import traffic, wire
from support.clickhouse import Cluster, cluster_state, collector_over, push
from support.fleet import configure, drain
from support.profiles import DAY, HOUR, Binary, Process, seconds
from support.traffic import Sender, sent_by, totals
from support.waiting import wait_for

pytestmark = pytest.mark.threaded


@pytest.fixture
def cluster(work):
    with Cluster(work) as running:
        yield running


def test_with_a_shard_down_writes_wait_and_queries_fail_whole(fleet, cluster):
    collector = collector_over(fleet, cluster)
    host = fleet.host("web", collector.url).start()
    sender = Sender(host, contexts=50).connect().store(live=1)
    drain(host)
    push(collector)
    assert all(int(shard.sql("SELECT count() FROM memprofd.windows_local"))
               for shard in cluster.shards)
    for down in cluster.shards:
        down.kill()
        sender.store(live=0)
        drain(host)
        wait_for(lambda: cluster_state(collector)["error"]
                 and cluster_state(collector)["waiting_rows"])
        assert re.search(r"ClickHouse +FAILING", collector.ctl("status").stdout)
        assert collector.http("/metrics").status == 200
        for command in (["query"], ["export", "--format", "folded", "-o", "-"]):
            result = collector.ctl(*command, status=1)
            assert "cannot answer in full" in result.stderr and not result.stdout
        collector.kill()
        collector.start()
        down.start()
        push(collector)
        assert totals(collector) == sent_by(sender) and collector.query()["total"][
            "live_bytes"] == 0


def test_rows_stay_until_the_cluster_has_them_and_then_outlast_the_collectors_own(fleet, cluster):
    collector = collector_over(fleet, cluster)
    cluster.shards[1].kill()
    sender = Sender(collector).connect().store(time_ms=wire.now_ms() - 3 * HOUR)
    configure(collector, keep_minutes="1h").process.send_signal(signal.SIGHUP)
    advanced = "SELECT 1 FROM resolutions WHERE id = 0 AND complete_since_ms > ?"
    wait_for(lambda: collector.sql(advanced, wire.now_ms() - 4 * HOUR - 1))
    assert traffic.stored(collector, 0) == sent_by(sender)
    cluster.shards[1].start()
    push(collector)
    wait_for(lambda: traffic.stored(collector, 0) == (0, 0))
    assert int(cluster.shards[0].sql(
        "SELECT sum(allocs) FROM memprofd.windows FINAL WHERE resolution = 0")) == 3
    assert "cluster" in collector.ctl("delete", "--all", status=2).stderr


def test_a_range_can_be_sent_again_after_the_cluster_has_lost_it(fleet, cluster):
    collector, today_ms = collector_over(fleet, cluster), wire.now_ms() // DAY * DAY
    process = Process(collector, Binary("f"), started_ms=0)
    for days, count in [(5, 1), (3, 10)]:
        process.store(process.churn("f", count, 1), time_ms=today_ms - days * DAY)
    push(collector)
    for shard in cluster.shards:
        shard.sql("DROP DATABASE memprofd")
    assert "cluster create" in collector.ctl("query", status=1).stderr
    collector.ctl("cluster", "create", *cluster.creation)
    assert "will be sent again" in collector.ctl("cluster", "resend", "--since",
                                                 seconds(today_ms - 4 * DAY)).stdout
    push(collector)
    (row,) = collector.query()["rows"]
    assert (row["allocs"], row["frames"][0]["function"]) == (10, "f")


def test_an_old_server_has_expired_partitions_dropped(fleet, cluster):
    collector = collector_over(fleet, cluster)
    sender = Sender(collector).connect().store()
    push(collector)
    collector.stop()
    cluster.shards[0].sql("INSERT INTO memprofd.windows (expires, context)"
                          " SELECT today() - 2, number FROM numbers(20)")
    collector.start()
    wait_for(lambda: cluster.shards[0].sql(
        "SELECT count() FROM memprofd.windows WHERE expires < today()") == "0\n")
    assert totals(collector) == sent_by(sender)


def test_a_single_server_and_a_late_start(fleet, cluster):
    collector = fleet.collector()
    host = fleet.host("web", collector.url).start()
    process = Process(host, Binary("make_buffer"), "api")
    process.store(process.churn("make_buffer", 3, 10))
    drain(host)
    collector.stop()
    configure(collector, **cluster.settings, clickhouse_interval="100ms").start()
    assert "cluster create" in wait_for(lambda: cluster_state(collector)["hint"])
    assert "no cluster is named" in collector.ctl("cluster", "create", status=2).stderr
    assert "has 0 servers" in collector.ctl("cluster", "create", "--name", "other", status=2).stderr
    collector.stop()
    configure(collector, clickhouse=cluster.settings["clickhouse"].split(",")[0]).start().ctl(
        "cluster", "create")
    push(collector)
    assert totals(collector) == (3, 30)
    schema = collector.ctl("cluster", "schema", "--name", "profiles").stdout
    assert all(f"{name} Int64" in schema for name in wire.FIELDS) and "TTL expires" in schema


def test_a_wrong_password_is_named_and_not_shown(fleet, cluster, work):
    (work / "wrong").write_text("default:hunter2\n")
    collector = fleet.collector(**{**cluster.settings,
                                   "clickhouse_credentials_file": work / "wrong"})
    assert "clickhouse-credentials-file" in collector.ctl("query", status=1).stderr
    wait_for(lambda: cluster_state(collector)["error"])
    assert "hunter2" not in collector.log + collector.ctl("status").stdout
