"""The man pages and bash completion, which the build makes from the programs' tables."""
import re

import pytest

from support.commands import commands, help_of
from support.paths import BUILD, MEMPROFCTL, MEMPROFD
from support.profiles import Binary, Process
from support.programs import run

pytestmark = pytest.mark.release_only

COMPLETE = """
source /usr/share/bash-completion/bash_completion
source "$1"
COMP_LINE=$2 COMP_POINT=${#2} COMP_WORDS=("${@:3}") COMP_CWORD=$(($# - 3))
_memprofctl "${COMP_WORDS[0]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""


def options_in(text):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text.split("Example:")[0], re.M))


def man(page):
    result = run("man", "--warnings", "-l", BUILD / "docs" / page,
                 env={"PATH": "/usr/bin", "MANWIDTH": "80", "LC_ALL": "C.UTF-8"})
    assert result.stderr == ""
    return result.stdout


def test_man_pages_cover_every_command_and_option():
    sections = dict(re.findall(r"^   (\w+) \[OPTION\](.*?)(?=^ {0,3}\w)", man("memprofctl.1"),
                               re.M | re.S))
    assert set(sections) == set(commands())
    for command, text in sections.items():
        assert options_in(help_of(command)) - {"--help"} <= set(re.findall(r"--[\w-]+", text))
    assert set(re.findall(r"^ {7}(--[\w-]+)", man("memprofd.8"), re.M)) >= \
        options_in(run(MEMPROFD, "--help").stdout) >= {"--state-dir"}


def test_completion(daemon, work):
    def complete(typed):
        # As readline splits a line.
        words = re.findall(r"[=:]|[^ =:]+", typed) + [""] * (typed[-1:] in ("", " "))
        return run("bash", "-c", COMPLETE, "bash", BUILD / "docs/completion.bash",
                   f"{MEMPROFCTL} {typed}", MEMPROFCTL, *words,
                   env=daemon.env, cwd=work).stdout.split()

    for service in ["api", "$(touch made)"]:
        process = Process(daemon, Binary("main"), service, labels={"zone": "eu"})
        process.store(process.churn("main", 1, 1)).close()
    (work / "app.debug").touch()
    assert set(complete("")) >= set(commands())
    for command in commands():
        assert set(complete(f"{command} --")) == options_in(help_of(command))
    for typed, expected in {
        "gro": ["growth"],
        "query --by live": ["live-bytes", "live-objects"],
        "query --group=fu": ["function"],
        "export --format p": ["pprof"],
        "export -o app": ["app.debug"],
        "symbols ": ["add"],
        "symbols add app": ["app.debug"],
        "query --service ": ["api"],
        "diff --base-label zone=e": ["eu"],
        "show ": [daemon.query()["rows"][0]["id"]],
        "run --label a=b -- sqlite3": ["sqlite3"],
    }.items():
        assert sorted(set(complete(typed))) == expected, typed
    assert not (work / "made").exists()
