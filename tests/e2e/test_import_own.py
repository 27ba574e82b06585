"""`import` of memprofd's own files: those of `run -o`, backups, and the runtime's spool files."""
import pytest

from support.daemon import row_at
from support.fleet import drain
from support.programs import build

pytestmark = pytest.mark.threaded

METRICS = ["alloc-bytes", "peak-bytes", "unfreed-bytes", "lifetime"]


def figures(daemon, *options):
    answers = [daemon.query("--by", by, *options) for by in METRICS]
    return [(answer["total"], answer["standard_error"], answer["rows"]) for answer in answers]


@pytest.fixture
def profile(daemon, work):
    daemon.ctl("run", "--sample", "4KiB", "-o", work / "profile", "--", build("cache_job.c"), 500)
    return work / "profile"


def test_a_file_counts_once_and_gives_its_own_answers(daemon, profile):
    summary = daemon.json("import", profile)
    assert figures(daemon) == figures(daemon, "--file", profile)
    assert (summary["imported"], summary["alloc_bytes"]) == (
        1, daemon.query()["total"]["alloc_bytes"])
    assert daemon.json("import", profile)["already_imported"] == 1
    assert figures(daemon) == figures(daemon, "--file", profile)


def test_a_file_takes_names_and_reaches_the_collector(daemon, fleet, profile):
    collector = fleet.collector()
    host = fleet.host("web1", collector.url).start()
    host.ctl("import", "--service", "ci", "--label", "job=7", profile)
    drain(host)
    assert figures(collector, "--service", "ci", "--label", "job=7") == \
        figures(daemon, "--file", profile)


def test_a_backup_that_is_partly_stored_is_refused(daemon, new_daemon, profile, work):
    other = new_daemon().start()
    other.ctl("import", profile)
    other.ctl("run", "--", build("cache_job.c"), 5000)
    other.ctl("backup", work / "backup")
    daemon.ctl("import", profile)
    assert "would count twice" in daemon.ctl("import", work / "backup", status=1).stderr
    assert figures(daemon) == figures(daemon, "--file", profile)


def test_a_spool_file_counts_once(daemon, work):
    (work / "spool").mkdir()
    daemon.ctl("run", "--sample", "all", "--spool-dir", work / "spool", "--", build("cache_job.c"),
               100, env={"MEMPROFD_RUNTIME_DIR": str(work / "none")})
    (file,) = (work / "spool").iterdir()
    (work / "cut").write_bytes(file.read_bytes()[:-3])
    assert "truncated" in daemon.ctl("import", work / "cut", status=1).stderr
    assert daemon.json("import", "--service", "job", file)["allocs"] == 201
    assert daemon.json("import", file)["already_imported"] == 1
    assert row_at(daemon.query("--service", "job"), "add_entry")["alloc_bytes"] == 200_000
    (process,) = daemon.json("processes")["rows"]
    assert (process["state"], process["pid"]) == ("exited", None)
