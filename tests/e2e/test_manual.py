"""The manual, the man pages and bash completion keep up with the programs."""
import json
import os
import re

import pytest

from support.commands import commands, help_of
from support.paths import BUILD, MEMPROFCTL, MEMPROFD, ROOT
from support.profiles import Binary, Process, mib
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


def test_the_manual_lists_every_command_and_route(daemon):
    listed = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/commands.md").read_text(), re.M)
    assert set(commands()) <= set(re.findall(r"\w+", " ".join(listed)))
    routes = re.findall(r"/[\w/*]*", json.loads(daemon.http("/none").body)["hint"])
    documented = re.findall(r"`(?:GET|POST) (/[\w/*]*)", (ROOT / "docs/http-api.md").read_text())
    assert set(routes) == set(documented)


def test_the_recipes_run(daemon):
    for version in ["1.4", "1.5"]:
        process = Process(daemon, Binary("handle_request"), "api", labels={"version": version})
        process.store(process.at("handle_request", allocated=(2, 16), freed=mib(1, 8), live=(1, 8),
                                 held=mib(1, 8)))
    text = (ROOT / "docs/recipes.md").read_text()
    text = text.replace("CONTEXT", daemon.query()["rows"][0]["id"]).replace("PID", str(os.getpid()))
    recipes = re.findall(r"^    memprofctl (.*)", text, re.M)
    assert len(recipes) >= 10
    for recipe in recipes:
        assert "Nothing to list" not in daemon.ctl(*recipe.split()).stdout, recipe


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


def test_every_link_leads_to_a_page_and_a_heading():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-")
                                  for each in headings], (page.name, path, anchor)


def test_the_architecture_names_real_files_and_every_thread():
    text = (ROOT / "docs/architecture.md").read_text()
    for path in re.findall(r"`(\w+/[\w/.-]+\.\w+)`", text):
        assert (ROOT / path).exists() or (ROOT / "daemon" / path).exists(), path
    sources = "".join(path.read_text() for path in ROOT.glob("daemon/**/*.c"))
    threads = re.findall(r'(?:worker_init|periodic_start)\([^"();]*"(\w+)"', sources)
    assert set(threads) == set(re.findall(r"^\| `(\w+)` \| \d", text, re.M))
