"""`run -o` and `--file`: a profile in one file, with no daemon."""
import contextlib
import os
import pty
import random
import shutil
import signal
import sqlite3
import subprocess
import urllib.request

import pytest

from support.alone import Alone
from support.daemon import row_at
from support.programs import build, run
from support.runtime import started
from support.waiting import wait_for

pytestmark = pytest.mark.threaded

EXACT = ["run", "--sample", "all"]


@pytest.fixture
def user(work):
    user = Alone(work)
    shutil.copy(build("cache_job.c"), user.home / "job")
    yield user
    assert user.leftovers() == []


@pytest.fixture
def profile(user):
    result = user.ctl(*EXACT, "-o", "profile", "--", "./job", 100)
    assert (result.stdout, result.stderr) == ("", "")
    return user.home / "profile"


def peak_of(user, *options):
    answer = user.json("query", "--file", "profile", "--by", "peak-bytes", *options)
    return row_at(answer, "add_entry")["peak_bytes"]


def test_the_file_has_its_symbols_and_no_report_changes_it(user, profile):
    (user.home / "job").unlink()
    before = profile.read_bytes(), profile.stat().st_mtime_ns
    assert peak_of(user) == 200_000
    answer = user.json("query", "--file", "profile", "--by", "unfreed-bytes")
    assert row_at(answer, "lose_config")["unfreed_bytes"] == 3000
    assert answer["total"]["unfreed_bytes"] == 3000
    for report in (["show", answer["rows"][0]["id"]], ["timeline"], ["growth"], ["processes"],
                   ["services"], ["labels"], ["stats"], ["cold"], ["sanstats"],
                   ["diff", "--base-file", "profile"]):
        user.json(*report, "--file", "profile")
    for name in "folded", "svg", "text":
        assert "add_entry" in user.ctl("export", "--format", name, "-o", "-", "--file",
                                       "profile").stdout
    assert before == (profile.read_bytes(), profile.stat().st_mtime_ns)
    assert os.listdir(user.home) == ["profile"]


def test_the_page_serves_a_file(user, profile):
    with started(*user.command, "web", "--file", profile, env=user.env, text=True) as server:
        link = next(word for line in server.stdout for word in line.split() if "://" in word)
        with urllib.request.urlopen(link) as page:
            assert b"<html" in page.read()
        server.send_signal(signal.SIGINT)
        server.wait()
    wait_for(lambda: not user.leftovers())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_group_still_leaves_the_file(user, number):
    with started(*user.command, *EXACT, "-o", "profile", "--", "./job", 100, "wait", env=user.env,
                 cwd=user.home, start_new_session=True) as command:
        assert command.stdout.readline() == b"full\n"
        os.killpg(command.pid, number)
        assert command.wait() == -number
    assert peak_of(user) == 200_000


def test_a_file_that_cannot_be_written_is_refused_before_the_command_runs(user):
    result = user.ctl("run", "-o", "none/profile", "--", "touch", "ran", status=1)
    assert "cannot write none/profile" in result.stderr and not (user.home / "ran").exists()


def test_a_command_that_cannot_start_keeps_the_earlier_file(user, profile):
    before = profile.read_bytes()
    user.ctl("run", "-o", "profile", "--", "./missing", status=127)
    assert profile.read_bytes() == before


def test_with_neither_a_daemon_nor_a_file_both_ways_are_named(user):
    hint = user.ctl("run", "--", "true").stderr
    assert "-o FILE" in hint and "memprofd &" in hint


def test_a_terminal_gets_a_summary(user):
    terminal, device = pty.openpty()
    with open(terminal, "rb", buffering=0) as screen, open(device, "wb") as output:
        subprocess.run([*user.command, *EXACT, "-o", "my profile", "--", "./job", "100"],
                       env=user.env, cwd=user.home, stdout=output, stderr=output, check=True)
        shown = ""
        while "--by peak-bytes" not in shown:
            shown += screen.read(4096).decode()
    for words in ("Peak       198 KiB", "Unfreed    2.93 KiB", "add_entry (cache_job.c:",
                  "memprofctl query --file 'my profile' --by peak-bytes"):
        assert words in shown


def test_a_backup_and_a_compressed_file_are_read_too(user, profile, daemon):
    run("zstd", "-q", profile, "-o", user.home / "packed")
    assert user.json("query", "--file", "packed")["rows"] == \
        user.json("query", "--file", "profile")["rows"]
    daemon.ctl(*EXACT, "--", user.home / "job", 7)
    daemon.ctl("backup", user.home / "backup")
    assert user.json("query", "--file", "backup")["rows"] == daemon.json("query")["rows"]


@pytest.mark.parametrize("script, words", [
    ("CREATE TABLE extra (a)", "memprofd has not made extra"),
    ("DROP TABLE frames", "it lacks frames"),
    ("UPDATE contexts SET stack = 'x'", "contexts has a value"),
    ("UPDATE resolutions SET span_ms = 0", "resolutions has a value"),
    ("UPDATE series SET labels = '[1]'", "series has a value"),
    ("UPDATE window_packs SET alloc_bytes = -5", "window_packs has a value"),
    ("UPDATE window_packs SET row_count = 200", "a pack of rows is damaged"),
    ("PRAGMA user_version = 999", "newer"),
])
def test_an_edited_file_is_refused(user, profile, script, words):
    with contextlib.closing(sqlite3.connect(profile)) as db:
        db.executescript(script)
    assert words in user.ctl("query", "--file", "profile", status=1).stderr


def test_a_damaged_file_gives_an_answer_or_an_error(user, profile):
    whole, seeded = profile.read_bytes(), random.Random(1)
    used = [at for at, byte in enumerate(whole) if byte]
    for _ in range(30):
        damaged = bytearray(whole)
        damaged[seeded.choice(used)] = seeded.randrange(256)
        profile.write_bytes(damaged)
        result = user.ctl("query", "--file", "profile", status=None)
        assert result.returncode == 0 or "cannot read profile" in result.stderr
    for content in b"", b"text", whole[:len(whole) // 2]:
        profile.write_bytes(content)
        assert "cannot read profile" in user.ctl("query", "--file", "profile", status=1).stderr
