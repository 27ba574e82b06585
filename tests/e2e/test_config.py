"""The configuration file, the flags and the reload."""
import re
import signal

import pytest

from support.paths import MEMPROFD, ROOT
from support.programs import SANITIZER_OPTIONS, run
from support.waiting import wait_for


def memprofd(*arguments, status=0):
    return run(MEMPROFD, *arguments, status=status, env=SANITIZER_OPTIONS)


def check(work, content, *flags, status=0):
    path = work / "memprofd.conf"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return memprofd("--config", path, "--check-config", "--state-dir", "/s", "--runtime-dir", "/r",
                    *flags, status=status)


def settings(result):
    return dict(line.split(" = ", 1) for line in result.stdout.splitlines())


@pytest.mark.parametrize("content", [
    "host = web-1\nwindow = 10s\n",
    "host=web-1\r\nwindow=10s",
    "host = web-1\rwindow = 10s\r",
    "\ufeffhost = web-1\nwindow = 10s\n",
    "\ufeff  # a comment\n\n \t host \t=\t web-1  \n\n    window = 10s \t\n; another\n",
    "host = \"web-1\"\nwindow = '10s'\n",
    "host = \"web-1\"  # why\nwindow = 10s ; why\n",
    "\u00a0host\u00a0=\u00a0web-1\u00a0\nwindow = 10s\n",
    "[memprofd]\nHost: web-1\nWINDOW: 10s\n",
])
def test_the_forms_that_people_type(work, content):
    found = settings(check(work, content))
    assert (found["host"], found["window"]) == ("web-1", "10s")


def test_quotes_keep_spaces_and_comment_signs(work):
    path = "/" + "long/" * 100 + "a #1 ;2 "
    assert settings(check(work, f'spool_dir = "{path}"\n'))["spool-dir"] == f'"{path}"'


@pytest.mark.parametrize("content, line, cause", [
    ("# fine\n\nwindow = 7m\n", 3, "'7m' is not valid for window"),
    ("\r\n\r\nwindow =\r\n", 3, "'' is not valid for window"),
    ("host = a\nwindwo = 1m\n", 2, "no setting 'windwo'"),
    ("host = a\n\nhost = b\n", 3, "already set on line 1"),
    ("window 1m\nhost = \n", 1, "not a setting"),
    ("host = \"a\n", 1, "quotes"),
    ("host = \"a\" b\n", 1, "quotes"),
    ("[limits]\nhost = a\n", 2, "section [limits]"),
    ("spool-dir = ~/spool\n", 1, "not an absolute path"),
    ("\nhost = " + "x" * 5000, 2, "too long"),
    (b"host = caf\xe9\n", 1, "'caf\\xe9' is not valid"),
    ("host = a\n".encode("utf-16"), 1, "NUL"),
])
def test_an_error_names_the_line_and_the_next_step(work, content, line, cause):
    error, hint = check(work, content, status=1).stderr.splitlines()
    assert error.startswith(f"memprofd: {work}/memprofd.conf:{line}: ") and cause in error
    assert hint.startswith("hint: ")


def test_flags_override_the_file(work):
    found = settings(check(work, "host = file\nwindow = 10s\n", "--host", "flag"))
    assert (found["host"], found["window"]) == ("flag", "10s")


def test_wrong_usage_and_unreadable_files(work):
    assert "unknown option '--hots'" in memprofd("--hots", status=2).stderr
    assert "no value for '--window'" in memprofd("--window", status=2).stderr
    assert "'0' is not valid" in check(work, "", "--symbol-quota", "0", status=2).stderr
    assert "No such file" in memprofd("--check-config", work / "none", status=1).stderr
    assert "Is a directory" in memprofd("--check-config", work, status=1).stderr


def test_the_example_and_the_manual_give_the_real_defaults(work):
    defaults = settings(check(work, ""))
    example = (ROOT / "systemd/memprofd.conf").read_text()
    shown = dict(re.findall(r"^#([a-z-]+) = (\d.*)$", example, re.M))
    assert len(shown) > 10 and shown.items() <= defaults.items()

    usage = memprofd("--help").stdout
    names = re.findall(r"^  --([a-z-]+)", usage.split("Settings")[1], re.M)
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert [name for name in names if name not in manual] == []
    assert set(defaults) <= set(names) and max(map(len, usage.splitlines())) <= 80


def test_a_reload_takes_what_it_can_and_survives_a_wrong_file(daemon):
    def reload(content, expected):
        daemon.config.write_text(content)
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: expected in daemon.log)

    reload("symbol-quota = 1GiB\nwindow = 10s\n", "reloaded")
    assert "symbol-quota is now 1GiB" in daemon.log
    assert "window has changed, which takes a restart" in daemon.log
    reload("\nnonsense\n", "keeping the present settings")
    assert "memprofd.conf:2:" in daemon.log
    assert daemon.json("status")["window"] == 60000
