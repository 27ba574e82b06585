"""What a profile is known to lack shows in every answer, wherever that is asked."""
import pytest
from support import wire
from support.clickhouse import Cluster, collector_over, push
from support.fleet import drain

CONFINED, CHILD = 1 << 1, 1 << 2
REPORTS = [["query"], ["query", "--group", "function"], ["timeline"], ["growth"], ["processes"],
           ["stats"], ["services"], ["labels"], ["cold"], ["diff", "--base-service", "whole"]]
EXPORTS = ["pprof", "folded", "text", "svg", "raw"]


def report_two_processes(daemon):
    for service, gaps in ("whole", 0), ("partial", CONFINED | CHILD):
        producer = wire.Producer(daemon, service).connect()
        producer.module(1, b"\xb1" * 20)
        producer.stack(1, [(1, 0x1000)])
        freed = {**dict.fromkeys(wire.FIELDS, 1), "TotalSize": 10}
        producer.report(producer.record(1, (1, 10), freed), wire.status(wire.GOODBYE, 0, gaps=gaps))
        producer.sync()
        producer.close()


def check_answers(daemon):
    rows = daemon.json("processes")["rows"]
    assert {row["service"]: row["gaps"] for row in rows} == {
        "whole": [], "partial": ["confined", "child"]}
    assert all(len(row["id"]) == 16 for row in rows)
    for service, warns in ("whole", False), ("partial", True):
        for command in REPORTS:
            warnings = " ".join(daemon.json(*command, "--service", service).get("warnings", []))
            assert ("confined" in warnings, "children" in warnings) == (warns, warns), command
        for name in EXPORTS:
            result = daemon.ctl("export", "--format", name, "-o", "-", "--service", service,
                                text=False)
            assert (b"confined" in result.stderr) == warns, name
    assert "confined child" in daemon.ctl("processes").stdout
    assert "confined" in daemon.ctl("timeline").stderr
    assert "confined" in daemon.ctl("query", "--csv").stderr


def test_a_gap_is_in_every_answer_of_a_host_and_of_its_collector(fleet):
    collector = fleet.collector()
    host = fleet.host("web", collector.url).start()
    report_two_processes(host)
    drain(host)
    check_answers(host)
    check_answers(collector)


@pytest.mark.release_only
def test_a_gap_is_in_every_answer_over_clickhouse(fleet, work):
    with Cluster(work) as cluster:
        first, second = collector_over(fleet, cluster), collector_over(fleet, cluster, host="other")
        host = fleet.host("web", first.url).start()
        report_two_processes(host)
        drain(host)
        push(first)
        check_answers(second)
