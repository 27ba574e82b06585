"""show --source, and the same lines for the web page."""
import json
import os
import shutil
import urllib.error
import urllib.request

import pytest

from support.programs import run
from support.web import serving

LINES = [
    "#include <stdlib.h>",
    "void *volatile kept;",
    "static void fill(void) {",
    "\tkept = malloc(1000); /* \x1b[31m caf\xe9 */",
    "\tkept = malloc(30);",
    "}",
    "int main(void) {",
    "\tfill();",
    "\tfill();",
    "}",
]


def compile_and_profile(daemon, work, *flags, content=None):
    """Returns the source file, and one of the two contexts of its line 4."""
    source = work / "tree/src/my [app].c"
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_bytes(content or "\n".join(LINES).encode("latin-1"))
    run("gcc", "-g", *flags, source, "-o", work / "app")
    daemon.ctl("run", "--sample", "all", "--", work / "app")
    return source, daemon.query("--focus", "fill")["rows"][0]["id"]


def figures(source):
    return {line["line"]: (line["value"], line["all_stacks"]) for line in source["lines"]
            if line["all_stacks"] is not None}


@pytest.mark.parametrize("start, end", [(b"", "\n"), (b"\xef\xbb\xbf", "\r\n"), (b"", "\r")])
def test_the_lines_around_the_site_have_their_figures(daemon, work, start, end):
    _, context = compile_and_profile(daemon, work,
                                     content=start + end.join(LINES).encode("latin-1"))
    source = daemon.json("show", context, "--source")["source"]
    assert [line["text"] for line in source["lines"]] == [
        line.replace("\xe9", "\\xe9") for line in LINES]
    assert figures(source) == {4: (1000, 2000), 5: (None, 60)}
    assert "1000 B    1.95 KiB   > 4      kept = malloc(1000); /* \\x1b[31m" in \
        daemon.ctl("show", context, "--source").stdout


@pytest.mark.parametrize("metric, expected", [("allocs", {4: (1, 2), 5: (None, 2)}),
                                              ("peak-bytes", {4: (1000, 2000), 5: (None, 60)})])
def test_the_figures_are_of_the_metric_and_never_of_another_build(daemon, work, metric, expected):
    _, context = compile_and_profile(daemon, work)
    compile_and_profile(daemon, work, "-Wl,--build-id=0x1234abcd", "-Dmalloc(n)=calloc(1, 1)",
                        content="\n".join(["void *calloc();", *LINES[1:]]).encode())
    assert figures(daemon.json("show", context, "--source", "--by", metric)["source"]) == expected


def test_a_source_that_has_moved_is_found_under_a_directory(daemon, work):
    source, context = compile_and_profile(daemon, work)
    shutil.move(work / "tree", work / "checkout")
    result = daemon.ctl("show", context, "--source", status=1)
    assert "fill" in result.stdout and f"{source}: No such file" in result.stderr
    assert "--source-dir" in result.stderr
    found = daemon.json("show", context, "--source", "--source-dir", work / "checkout")["source"]
    assert found["file"] == f"{work}/checkout/src/{source.name}"
    assert "not a directory" in daemon.ctl("show", context, "--source-dir", source, status=2).stderr


def test_what_is_not_this_builds_source_is_refused(daemon, work):
    source, context = compile_and_profile(daemon, work)
    source.write_text("int other;\n")
    assert "has no line 4" in daemon.ctl("show", context, "--source", status=1).stderr
    source.unlink()
    os.mkfifo(source)
    assert "not a regular file" in daemon.ctl("show", context, "--source", status=1).stderr


def test_a_site_without_a_line_says_how_to_get_one(daemon, work):
    _, context = compile_and_profile(daemon, work, "-g0")
    assert "build app with -g" in daemon.ctl("show", context, "--source", status=1).stderr


def test_the_page_gets_the_lines_from_memprofctl_and_never_from_the_daemon(daemon, work):
    source, context = compile_and_profile(daemon, work)
    assert daemon.http(f"/source?context={context}").status == 404
    with serving(daemon, "--no-open") as url:
        with urllib.request.urlopen(f"{url}source?context={context}") as response:
            assert json.load(response) == daemon.json("show", context, "--source")["source"]
        source.unlink()
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(f"{url}source?context={context}")
        assert "cannot read the source file" in json.load(refusal.value)["error"]
