"""--fail-above: a gate for CI."""
import re
import shutil

import pytest

from support.alone import Alone
from support.paths import BUILD, ROOT
from support.profiles import MINUTE, Binary, Process, minutes_ago
from support.programs import build, run

pytestmark = pytest.mark.as_root

APP = Binary("main", "parse", "render", "leak")
NOBODY = 65534
COMPARE = ["diff", "--label", "v=new", "--base-label", "v=old"]


@pytest.fixture
def user(work):
    for part in "bin", "lib":
        shutil.copytree(BUILD / part, work / part, symlinks=True)
    user = Alone(work, work / "bin/memprofctl", NOBODY)
    shutil.copy(build("cache_job.c"), work / "job")
    yield user
    assert user.leftovers() == []


@pytest.mark.release_only
def test_sampled_runs_of_a_user_without_privileges(user, work):
    def profile(name, entries, seed):
        user.ctl("run", "--sample", "16KiB", "-o", name, "--", work / "job", entries,
                 env={"MEMPROFD_SEED": str(seed)})

    gate = ["diff", "--base-file", "old", "--by", "peak-bytes", "--fail-above", "10%", "--file"]
    for seed in range(1, 150, 3):
        profile("old", 10_000, seed)
        profile("same", 10_000, seed + 1)
        profile("worse", 13_000, seed + 2)
        user.ctl(*gate, "same", status=0)
        assert "add_entry (cache_job.c:" in user.ctl(*gate, "worse", status=3).stderr


@pytest.mark.release_only
@pytest.mark.parametrize("entries, status", [(1050, 0), (1200, 3)])
def test_the_recipe(user, work, entries, status):
    script = re.search(r"```sh\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)[1]
    for directory, size in ("base", 1000), ("new", entries):
        (user.home / directory).mkdir()
        (user.home / directory / "job").write_text(f"#!/bin/sh\nexec {work}/job {size}\n")
        (user.home / directory / "job").chmod(0o755)
    run(*user.command[:-1], "sh", "-ec", script, env=user.env, cwd=user.home, status=status)


@pytest.fixture
def releases(daemon):
    """The total rises from 1,000,000 bytes to 1,200,000, in 200 more blocks."""
    for version, count in ("old", 400), ("new", 600):
        process = Process(daemon, APP, labels={"v": version})
        process.store(process.churn(("parse", "main"), 600, 1000),
                      process.churn(("render", "main"), count, 1000))
    return daemon


def test_the_limit_in_each_form(releases):
    for limit, status in [("19.9%", 3), ("20%", 0), (" +19 % ", 3), ("199999", 3), ("200000", 0),
                          ("195 kib", 3), ("1MiB", 0), ("0", 3), ("ten", 2), ("-5%", 2),
                          ("1MiB/h", 2)]:
        releases.ctl(*COMPARE, f"--fail-above={limit}", status=status)
    releases.ctl(*COMPARE, "--by", "allocs", "--fail-above", "199", status=3)
    releases.ctl(*COMPARE, "--by", "allocs", "--fail-above", "1MiB", status=2)
    releases.ctl("diff", "--label", "v=old", "--base-label", "v=new", "--fail-above", "0")


@pytest.mark.parametrize("options", [[], ["--json"], ["--csv"], ["--group", "function"]], ids=str)
def test_each_output_has_the_status_and_the_stack_at_fault(releases, options):
    result = releases.ctl(*COMPARE, "--fail-above", "10%", *options, status=3)
    assert "+195 KiB" in result.stderr and "render" in result.stderr
    assert "parse" not in result.stderr and "render" in result.stdout


def test_too_little_data_is_a_failure(releases):
    for sides in (["--label", "v=nwe", "--base-label", "v=old"],
                  ["--label", "v=new", "--base-label", "v=odl"],
                  [*COMPARE[1:], "--by", "unfreed-bytes"], [*COMPARE[1:], "--by", "accesses"],
                  [*COMPARE[1:], "--focus", "nothing"]):
        result = releases.ctl("diff", *sides, "--fail-above", "10%", status=1)
        assert "cannot judge" in result.stderr
    assert "long enough" in releases.ctl("growth", "--fail-above", "1MiB/h", status=1).stderr
    releases.ctl("growth", "--service", "none", "--fail-above", "1MiB/h", status=1)


def test_a_few_samples_are_too_little_data(daemon):
    for version in "old", "new":
        daemon.ctl("run", "--label", f"v={version}", "--sample", "1GiB", "--", build("cache_job.c"),
                   10, env={"MEMPROFD_SEED": "1"})
    assert "cannot judge" in daemon.ctl(*COMPARE, "--fail-above", "10%", status=1).stderr


def test_a_leak_is_judged_by_its_rate(daemon):
    start = minutes_ago(21)
    process = Process(daemon, APP, started_ms=start)
    for minute in range(20):
        process.store(process.at("leak", allocated=(1, 600), live=(minute + 1, 600 * (minute + 1))),
                      process.at("parse", allocated=(1, 1), live=(1, 10**8)),
                      time_ms=start + minute * MINUTE)
    for limit, status in [("35KiB/h", 3), ("36KiB/h", 0), ("9/s", 3), ("1 MiB / day", 0),
                          ("10%", 2), ("1MiB", 2)]:
        daemon.ctl("growth", "--fail-above", limit, status=status)
    verdict = daemon.ctl("growth", "--fail-above", "1KiB/h", status=3).stderr
    assert "+35.2 KiB/h" in verdict and "leak" in verdict and "parse" not in verdict
