"""Which frame is the site, and how a table shows it."""
import pytest

from support import wire
from support.paths import MEMPROFCTL, PROGRAMS, ROOT
from support.profiles import Binary, Process, sites
from support.programs import SANITIZER_OPTIONS, build, line_of, run


def site_of(row):
    return row["frames"][row["site"]]


def profile(daemon, *command, **options):
    daemon.ctl("run", "--sample", "all", "--", *command, **options)
    return daemon.query()["rows"]


@pytest.mark.release_only
@pytest.mark.parametrize("flags", [["-O", "-g"], ["-g"], ["-O"]], ids=" ".join)
def test_rusts_standard_library_is_never_the_site(daemon, work, flags):
    run("rustc", *flags, PROGRAMS / "sites.rs", "-o", work / "sites")
    own = [row for row in profile(daemon, work / "sites")
           if any((f["function"] or "").startswith("sites::") for f in row["frames"])]
    found = {site_of(row)["function"].split("::")[-1] for row in own}
    # Only its file tells that a method of Vec is the user's.
    assert found == {"by_hashing", "by_sorting", "by_collecting", "by_cloning", "by_formatting",
                     "main", *(["stock"] if "-g" in flags else [])}


@pytest.mark.release_only
@pytest.mark.parametrize("compiler, level", [("g++", "-g1"), ("clang++-14", "-gline-tables-only")])
def test_inlined_frames_without_a_namespace_are_known_by_their_files(daemon, compiler, level):
    rows = profile(daemon, build("sites.cpp", "-O2", "-g0", level, compiler=compiler))
    files = {site_of(row)["file"] for row in rows
             if any(frame["function"] == "main" for frame in row["frames"])}
    assert files == {str(PROGRAMS / "sites.cpp")}


@pytest.mark.release_only
@pytest.mark.parametrize("command, wrapper", [
    (["jq", "-n", "[range(1000) | {a: tostring}] | length"], "jv_mem_"),
    (["sqlite3", ":memory:", "SELECT 1"], "sqlite3Malloc"),
    (["redis-server", "--version"], "ztry"),
    (["clang-22", "-fsyntax-only", PROGRAMS / "slow_leak.c"], "llvm::allocate_buffer"),
], ids=lambda each: each[0] if isinstance(each, list) else "")
def test_the_wrappers_of_real_programs_are_known(daemon, command, wrapper):
    places = [(index, row["site"]) for row in profile(daemon, *command)
              for index, frame in enumerate(row["frames"][:2])
              if (frame["function"] or "").startswith(wrapper)]
    assert places and all(index < site for index, site in places)


def test_a_cxx_namespace_is_not_taken_for_rusts(daemon):
    rust, cxx = "_ZN4core3fmt5write17h0123456789abcdefE", "_ZN4core4loadEv"
    process = Process(daemon, Binary("main", rust, cxx))
    process.store(process.churn((rust, "main"), 1, 20), process.churn((cxx, "main"), 1, 10))
    assert sites(daemon.query("--group", "function")) == [("main", 20), ("core::load()", 10)]


@pytest.mark.parametrize("typed", ["grab, Pool::operator new*", "grab  Pool::operator new*,",
                                   '"grab,Pool::operator new*"'])
def test_the_configuration_adds_wrappers(new_daemon, typed):
    daemon = new_daemon()
    daemon.config.write_text(f"wrappers = {typed}\n")
    new = "_ZN4PoolnwEm"
    process = Process(daemon.start(), Binary("main", "load", "grab", new, "xmalloc"))
    process.store(process.churn(("xmalloc", "grab", new, "load", "main"), 1, 10))
    assert sites(daemon.query("--group", "function")) == [("load", 10)]
    assert sites(daemon.query("--group", "function", "--keep-wrappers")) == [("xmalloc", 10)]


def test_each_module_without_symbols_is_named_once_with_its_next_step(daemon):
    sender = wire.Producer(daemon).connect()
    paths = ["/bin/app", "/opt/app", *(f"/lib/lib{n}.so.1" for n in range(5))]
    for number, path in enumerate(paths, 1):
        sender.module(number, bytes([number]) * 20, path)
        sender.stack(number, [(number, 0x1000)])
    sender.report(*(sender.record(number, (1, 8)) for number in range(1, len(paths) + 1)))
    sender.sync()
    own, packaged = daemon.query()["warnings"]
    assert own.startswith("2 stacks allocate in code without symbols, as in app; give the unstr")
    assert "as in lib0.so.1, lib1.so.1, lib2.so.1, lib3.so.1, lib4.so.1; " in packaged
    assert "debug package" in packaged


def table(daemon, columns, *command):
    lines = daemon.ctl(*command, env={"COLUMNS": str(columns)}).stdout.splitlines()
    assert max(map(len, lines)) <= columns
    return lines[lines.index("") + 1:]


@pytest.mark.parametrize("columns", [60, 80, 100])
def test_a_narrow_table_keeps_the_function_and_the_line(daemon, columns):
    profile(daemon, build("sites.cpp"))
    titles, *rows = table(daemon, columns, "query", "--focus", "*Ledger*")
    assert "LIVE" not in titles and "LIVE" in daemon.ctl("query").stdout
    for function, text in ("record_arrival", "entries[key] ="), ("record_departure", "push_back"):
        assert any(f"{function} (sites.cpp:{line_of('sites.cpp', text)})" in row for row in rows)
    functions = table(daemon, columns, "query", "--group", "function")
    assert any(row.endswith("Ledger::record_arrival") for row in functions)


def mangled(*parts):
    return "_ZN" + "".join(f"{len(part)}{part}" for part in parts) + "Ev"


def test_rows_with_one_site_show_where_they_differ_and_suggest_skip(daemon):
    grab, *middle = [mangled("a_long_library_name", "detail", "Parser", name)
                     for name in ("grab", "read_token", "read_value", "read_array", "parse")]
    callers = ["load_users", "load_orders", "load_prices", "load_stock"]
    process = Process(daemon, Binary("main", grab, *middle, *callers))
    process.store(*(process.churn((grab, *middle, caller, "main"), 1, 100 - rank)
                    for rank, caller in enumerate(callers)))
    for row, caller in zip(table(daemon, 80, "query")[1:], callers, strict=True):
        assert "grab < " in row and f" < {caller}" in row
    glob = "a_long_library_name::detail::Parser::grab"
    assert f"4 of 4 rows have one site; if it is a wrapper, add --skip '{glob}'" in \
        daemon.ctl("query").stderr
    assert daemon.ctl("query", "--skip", "*Parser*").stderr == ""


def test_a_site_without_symbols_shows_its_nearest_named_caller(daemon):
    binary = Binary("main", "serve_request")
    process = Process(daemon, binary)
    process.module(2, b"\2" * 20, "/lib/libdeeply-nested-library.so.12.0.1")
    process.stack(1, [*((2, 0x1000 + 64 * n) for n in range(9)),
                      (1, binary.frame("serve_request")), (1, binary.frame("main"))])
    process.store(process.record(1, (1, 8)))
    assert daemon.ctl("query").stdout.endswith("+0x1140 < … < serve_request\n")
    assert "libdeeply-nested-library+0x1000 < … < serve_request" in table(daemon, 80, "query")[1]


def test_the_demo_ends_with_a_named_peak_and_a_leak():
    output = run(ROOT / "tests/demo.sh", MEMPROFCTL.parent, env=SANITIZER_OPTIONS | {
        "PATH": "/usr/bin:/bin"}).stdout
    peak, leak = output.split("# What did it never free?")
    assert "+0x" not in peak.split("# What did it hold at its peak?")[1]
    assert "bookshop.cpp:" in leak and ", by line of " in leak
