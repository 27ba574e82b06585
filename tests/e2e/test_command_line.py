"""What every command shares: help, wrong usage, tables that fit, CSV, and names that stay text."""
import csv
import io
import json
import re
import unicodedata
import urllib.parse

import pytest

from support.commands import commands, help_of
from support.paths import MEMPROFCTL
from support.profiles import ODD_NAMES, Binary, Process
from support.programs import run


def width(line):
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in line)


def test_every_command_has_help_with_an_example():
    assert {"run", "query", "show", "processes", "status"} <= set(commands())
    for command in commands():
        text = help_of(command)
        explanation, example = text.split("\nExample:\n")
        assert explanation.startswith(f"Usage: memprofctl {command} ")
        assert max(map(len, explanation.splitlines())) <= 80, command
        assert f"memprofctl {command}" in example
        own_part = re.search(rf"memprofctl {command}(.*?)( -- |\)|\||$)", example, re.M)[1]
        for option in re.findall(r"--[\w-]+", own_part):
            assert option in explanation, (command, option)
        assert run(MEMPROFCTL, "help", command).stdout == text


def test_wrong_values_list_the_valid_ones(daemon):
    for name, value, valid in [
        ("by", "size", "alloc-bytes, allocs, live-bytes"),
        ("group", "file", "stack, line, function"),
        ("group", "label:", "label:KEY"),
        ("since", "yesterday", "RFC 3339"),
        ("until", "2026-02-30T00:00:00Z", "Unix seconds"),
        ("label", "zone", "KEY!=VALUE"),
        ("label", "!=eu", "KEY=VALUE"),
        ("skip", "std::[a", "[a-z]"),
        ("focus", "a\\", "a glob"),
        ("min-lifetime", "5", "200ms, 10s"),
        ("limit", "-1", "0 for all"),
        ("build", "xyz", "hex digits"),
    ]:
        message = daemon.ctl("query", f"--{name}={value}", status=2).stderr
        assert value in message and valid in message
        response = daemon.http("/v1/query?" + urllib.parse.urlencode({name: value}))
        assert response.status == 400 and valid in json.loads(response.body)["hint"]


def test_wrong_usage(daemon):
    for arguments, expected in [
        (["qeury"], "query"),
        (["query", "--nope"], "--nope"),
        (["query", "-xy"], "-x"),
        (["query", "--service"], "needs a value"),
        (["query", "--json=1"], "takes no value"),
        (["query", "--s", "x"], "--since"),
        (["query", "db"], "unexpected argument"),
        (["query", "--by", "allocs", "--by", "allocs"], "twice"),
        (["query", "--since", "1h", "--until", "2h"], "ends before"),
        (["query", "--min-lifetime", "2s", "--max-lifetime", "1s"], "longer than"),
        (["query", "--json", "--csv"], "not both"),
        (["show"], "name one context"),
    ]:
        assert expected in daemon.ctl(*arguments, status=2).stderr, arguments
    for target, method, status, expected in [
        ("/v1/nope", "GET", 404, "/v1/query"),
        ("/v1/query", "POST", 405, "only GET"),
        ("/v1/query?sevrice=a", "GET", 400, "service, host"),
        ("/v1/query?service=a%00b", "GET", 400, "NUL"),
    ]:
        response = daemon.http(target, method)
        assert response.status == status and expected in response.body.decode()


def test_without_a_daemon_it_says_how_to_start_one(new_daemon):
    assert "memprofd &" in new_daemon().ctl("query", status=1).stderr


def test_tables_fit_the_terminal(daemon):
    names = ["long_" * 40, "関数" * 40, "main"]
    process = Process(daemon, Binary(*names), "service" * 30, labels={"key": "値" * 80})
    process.store(process.at(tuple(names), allocated=(10**9, 10**15), live=(10**6, 10**12)),
                  process.churn(tuple(names[1:]), 5, 100))
    context = daemon.query()["rows"][0]["id"]
    for columns in [60, 80, 133]:
        for command in [["query"], ["query", "--group", "label:key"], ["query", "--group", "line"],
                        ["processes"], ["show", context]]:
            text = daemon.ctl(*command, env={"COLUMNS": str(columns)}).stdout
            assert "…" in text and max(map(width, text.splitlines())) <= columns, text
    assert max(map(width, daemon.ctl("status").stdout.splitlines()[5:])) <= 80
    piped = daemon.ctl("query").stdout
    assert names[0] in piped and "909 TiB" in piped and "1.00G" in piped


@pytest.fixture
def odd(daemon):
    """Each odd name as a function, a service and a label's value."""
    binary = Binary(*ODD_NAMES, b"bad\xffbyte")
    for size, name in enumerate(reversed(binary.addresses), 1):
        process = Process(daemon, binary, name, labels={"odd": name})
        process.store(process.churn(name, 1, size)).close()
    return daemon


def test_names_stay_text_in_json_and_sql(odd):
    stored = [*ODD_NAMES, "bad\\xffbyte"]
    for key in ["function", "service", "label:odd"]:
        assert [row["key"] for row in odd.query("--group", key)["rows"]] == stored
    assert odd.sql("SELECT service, function FROM allocations ORDER BY alloc_bytes DESC") == [
        (name, name) for name in stored]
    for typed, name in zip([*ODD_NAMES, b"bad\xffbyte"], stored):
        label = b"odd=" + (typed if isinstance(typed, bytes) else typed.encode())
        (row,) = odd.query("--service", typed, "--label", label)["rows"]
        assert row["frames"][0]["function"] == name
    assert odd.query("--service", "' OR 1=1 --")["rows"] == []


def test_names_stay_text_in_the_terminal(odd):
    red = odd.query("--service", "\x1b[31mred")["rows"][0]["id"]
    for command in [["query"], ["query", "--group", "service"], ["query", "--json"], ["processes"],
                    ["show", red], ["query", "--service", "none"], ["query", "--csv"]]:
        text = odd.ctl(*command).stdout
        assert not re.search(r"[\0-\x09\x0b-\x1f\x7f]|^lines", text, re.M), command
        assert re.search(r"\\(x1b|u001B)\[31mred", text), command
    assert "\x1b" not in odd.ctl("query", "--by", "\x1b[2J", status=2).stderr


def test_csv_holds_the_rows_and_no_formula(odd):
    text = odd.ctl("query", "--csv").stdout
    assert text == odd.http("/v1/query?csv=true").body.decode()
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["function"] for row in rows] == [
        "<script>alert(1)</script>", "'=1+1", "a;b", "two\\x0alines", "\\x1b[31mred", "q\"uo'te\\",
        "bad\\xffbyte"]
    assert [(row["alloc_bytes"], row["mib.MaxSize"], row["accesses"]) for row in rows[:2]] == [
        ("7", "7", ""), ("6", "6", "")]
    processes = csv.DictReader(io.StringIO(odd.ctl("processes", "--csv").stdout))
    assert "'=1+1" in [row["labels.odd"] for row in processes]
    (status,) = csv.DictReader(io.StringIO(odd.ctl("status", "--csv").stdout))
    assert status["stored.services"] == "7"
    empty = odd.ctl("query", "--csv", "--service", "none")
    assert empty.stdout == "" and "--service none" in empty.stderr
