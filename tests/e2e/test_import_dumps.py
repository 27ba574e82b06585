"""Other profilers' heap profiles give the figures of their own tools."""
import gzip
import re
import shutil

import pytest

from support import dumps
from support.daemon import row_at
from support.programs import build_id, line_of, run

SITES = ("leak_small", "leak_large", "churn")
ALL_TYPES = list(dumps.TYPES)


def by_function(daemon, key, *options):
    rows = daemon.query("--group", "function", *options)["rows"]
    return {row["key"]: row[key] for row in rows if row[key]}


def total(daemon, *options):
    return daemon.query(*options)["total"]


@pytest.mark.release_only
def test_jemalloc_gives_the_figures_of_jeprof(daemon, work):
    files = dumps.jemalloc(work / "in", 2)
    daemon.ctl("import", *files)
    answer = daemon.query("--service", "heap")
    for kind in ("inuse_space", "alloc_objects"):
        whole, theirs = dumps.by_script("jeprof", kind, dumps.jemalloc_program(), files[-1])
        # Each stack is rounded to whole blocks and bytes.
        assert abs(answer["total"][dumps.TYPES[kind]] - whole) <= len(answer["rows"])
        ours = by_function(daemon, dumps.TYPES[kind])
        for site in SITES:
            assert abs(ours.get(site, 0) - theirs.get(site, 0)) <= 3
    row = row_at(answer, "leak_small")
    assert row["frames"][0]["line"] == line_of("dumps/heap.cpp", "malloc(256)")
    assert 0.05 < row["standard_error"]["live_bytes"] / row["live_bytes"] < 0.25


@pytest.mark.release_only
def test_gperftools_gives_the_true_figures_and_those_of_pprof(daemon, work):
    daemon.ctl("import", *dumps.gperftools(work / "exact", 2, HEAPPROFILE="heap"))
    live, allocs = by_function(daemon, "live_bytes"), by_function(daemon, "allocs")
    assert [live.get(site) for site in SITES] == [40000 * 256, 6 << 22, None]
    assert [allocs[site] for site in SITES] == [40000, 6, 16000]
    assert daemon.query()["standard_error"]["live_bytes"] == 0
    (sample,) = dumps.gperftools(work / "sample", 2, "sample", TCMALLOC_SAMPLE_PARAMETER="131072")
    daemon.ctl("import", "--service", "sampled", sample)
    for kind, key in (("space", "live_bytes"), ("objects", "live_objects")):
        theirs = dumps.by_go(kind, "-symbolize=none", sample)
        assert total(daemon, "--service", "sampled")[key] == sum(theirs.values())
    _, theirs = dumps.by_script("google-pprof", "inuse_space", dumps.gperftools_program(), sample)
    ours = by_function(daemon, "live_bytes", "--service", "sampled")
    assert ours["leak_small"] == pytest.approx(theirs["leak_small"], rel=1e-5)
    assert set(sorted(ours, key=ours.get)[-2:]) == {"leak_small", "leak_large"}


@pytest.mark.release_only
def test_go_gives_the_figures_of_go_tool_pprof(daemon, work):
    first, second, text, goroutines = dumps.go(work / "in")
    daemon.ctl("import", first, second)
    daemon.ctl("import", "--service", "text", text)
    for kind, key in dumps.TYPES.items():
        theirs = dumps.by_go(kind, second)
        assert by_function(daemon, key, "--service", "gopher") == theirs
        assert by_function(daemon, key, "--service", "text") == theirs
    frames = row_at(daemon.query("--service", "gopher"), "main.inlined")["frames"]
    assert [(f["function"], f["inlined"], f["address"]) for f in frames[:2]] == [
        ("main.inlined", True, None), ("main.leakSmall", False, None)]
    assert frames[0]["line"] == line_of("dumps/heap.go", "return make")
    assert "of goroutine, not of a heap" in daemon.ctl("import", goroutines, status=1).stderr
    # Go's programs have fixed addresses, yet another run is another process.
    daemon.ctl("import", dumps.go(work / "again")[0])
    assert len(daemon.json("processes", "--service", "gopher")["rows"]) == 2


@pytest.mark.release_only
def test_any_number_of_samples_is_scaled_as_go_tool_pprof_scales_it(daemon, work):
    """78 samples of 1 KiB stand for a whole number of bytes, to within a rounding error."""
    stacks = [(count, count * size) for size in (16, 1024, 4096) for count in range(1, 1000)]
    (work / "heap.txt").write_text("heap profile: 1: 1 [2: 2] @ heap/1048576\n" + "".join(
        f"{count}: {size} [{count}: {size}] @ {0x1000 + 16 * i:#x}\n"
        for i, (count, size) in enumerate(stacks)) + "\n# runtime.MemStats\n")
    daemon.ctl("import", work / "heap.txt")
    for kind, key in dumps.TYPES.items():
        theirs = dumps.by_go(kind, "-symbolize=none", work / "heap.txt")
        assert total(daemon)[key] == sum(theirs.values())


def test_what_a_dump_lacks_is_unknown_and_the_default_is_what_it_has(daemon, work):
    (heap,) = dumps.jemalloc(work / "in", 1, accumulate=False)
    summary = daemon.json("import", heap)
    answer = daemon.query()
    assert answer["by"] == "live-bytes" and summary["live_bytes"] == answer["total"]["live_bytes"]
    assert summary["allocs"] is answer["total"]["allocs"] is answer["rows"][0]["allocs"] is None
    assert daemon.json("services")["rows"][0]["alloc_bytes"] is None
    assert "leak_large" in daemon.ctl("export", "--format", "folded", "-o", "-").stdout
    assert {row["value"] for row in daemon.json("timeline", "--by", "allocs")["rows"]} == {None}
    # Rust's jemalloc_pprof writes only bytes, and not how they were sampled.
    (work / "rust.pb").write_bytes(dumps.pprof(["inuse_space"], [(["app::load", "main"], [5000])]))
    assert "Live       4.88 KiB, at" in daemon.ctl("import", work / "rust.pb").stdout
    row = row_at(daemon.query("--by", "live-bytes"), "app::load")
    assert (row["live_bytes"], row["live_objects"], row["standard_error"]["live_bytes"]) == (
        5000, None, None)
    assert total(daemon)["live_objects"] is None
    assert total(daemon, "--service", "heap")["live_objects"] == summary["live_objects"]
    assert re.search(r"^Live +4.88 KiB$", daemon.ctl("query", "--service", "rust").stdout, re.M)
    counts = daemon.json("timeline", "--service", "rust", "--by", "live-objects")["rows"]
    assert {row["value"] for row in counts} == {None}
    assert daemon.json("processes", "--service", "rust")["rows"][0]["live_objects"] is None
    metrics = daemon.http("/metrics").body.decode()
    assert 'live_bytes{service="rust"} 5000' in metrics
    assert 'live_objects{service="rust"}' not in metrics
    assert daemon.sql("SELECT live_objects FROM live_now WHERE service = 'rust'") == [(None,)]
    (work / "go.pb").write_bytes(dumps.pprof(ALL_TYPES, [(["f"], [4, 400, 1, 100])], period=1))
    daemon.ctl("import", work / "go.pb")
    mixed = daemon.query("--group", "service")
    assert {row["key"]: row["allocs"] for row in mixed["rows"]} == {"go": 4, "heap": None,
                                                                    "rust": None}
    assert any("do not count allocations" in each for each in mixed["warnings"])


@pytest.mark.parametrize("linking", [["-pie"], ["-no-pie", "-fuse-ld=lld"]])
def test_names_come_only_from_the_build_that_wrote_the_dump(daemon, work, linking):
    program, other = dumps.jemalloc_program(*linking), dumps.jemalloc_program(*linking, "-O0")
    shutil.copy(program, work / "server")
    first, second = dumps.jemalloc(work / "in", 2, program=work / "server")
    shutil.copy(other, work / "server")
    assert "--binary" in daemon.ctl("import", first).stderr
    assert not set(SITES) & set(by_function(daemon, "alloc_bytes"))
    summary = daemon.json("import", "--binary", program, second)
    assert set(SITES) < set(by_function(daemon, "alloc_bytes"))
    # The stacks now have other contexts, and still count once.
    assert total(daemon)["alloc_bytes"] == summary["alloc_bytes"]
    assert total(daemon)["live_bytes"] == summary["live_bytes"]


def test_tcmalloc_has_addresses_a_build_id_and_spans_that_add(daemon, work):
    program, bias = dumps.jemalloc_program(), 0x550000000000
    offset = int(re.search(r"(\w+) T leak_large", run("nm", program).stdout)[1], 16)
    mappings = [(bias, bias + 2**20, 0, "/gone/server", build_id(program))]
    for name, span in (("heap", {}), ("first", {"time_ms": 1, "duration_ms": 9}),
                       ("second", {"time_ms": 10, "duration_ms": 9})):
        (work / name).write_bytes(dumps.pprof(["objects", "space"], [([bias + offset], [3, 300])],
                                              mappings, period=2**21, **span))
        daemon.ctl("import", "--binary", program, "--time", "now", work / name)
    row = row_at(daemon.query("--service", "server"), "leak_large")
    assert (row["live_bytes"], row["alloc_bytes"]) == (300, 600)


def test_our_own_export_comes_back(daemon, new_daemon, work):
    daemon.ctl("import", *dumps.jemalloc(work / "in", 1))
    other = new_daemon().start()
    for name in ("first", "second"):
        daemon.ctl("export", "--format", "pprof", "-o", work / name)
        other.ctl("import", work / name)
    for key in dumps.TYPES.values():
        assert by_function(other, key) == by_function(daemon, key)


def test_text_as_editors_save_it_and_compressed_files(daemon, work):
    (heap,) = dumps.jemalloc(work / "a", 1)
    (text,) = dumps.gperftools(work / "b", 1, HEAPPROFILE="h")
    for content in (heap.read_bytes(), text.read_bytes()):
        def packed(*options):
            return run("zstd", *options, input=content, text=False).stdout

        forms = [content, content.replace(b"\n", b" \r\n"), b"\xef\xbb\xbf\n" + content.strip(),
                 content.replace(b"\n", b"\r"), gzip.compress(content), packed("--long=28"),
                 packed("--long=31")]
        summaries = []
        for form in forms:
            (work / "form").write_bytes(form)
            summaries.append(daemon.json("import", work / "form"))
            daemon.ctl("delete", "--service", "heap")
        assert summaries[0]["live_bytes"] > 20 << 20 and summaries == summaries[:1] * len(forms)


def test_bad_files_are_refused_with_their_cause(daemon, work):
    heap = dumps.jemalloc(work / "in", 1)[0].read_bytes()
    good = gzip.decompress(dumps.pprof(["inuse_space"], [(["f"], [1])]))
    for content, cause in [
        (heap[:heap.index(b"MAPPED")], "truncated"),
        (heap[:heap.index(b"@") + 9], "truncated"),
        (heap.replace(b"@ 0x", b"@ 0y", 1), "line 4 is not"),
        (b"heap profile: 1: 2 [1: 2] @ growthz\n1: 2 [1: 2] @ 0x1\n", "growth profile"),
        (dumps.gperftools(work / "off", 1, "sample")[0].read_bytes(), "TCMALLOC_SAMPLE_PARAMETER"),
        (good[:-1], "truncated"),
        (good + b"\x12\x04\x08\x09\x10\x01", "damaged"),
        (good + b"\x12\x00" * 10**6, "too much memory"),
        (dumps.pprof(["inuse_space"], [(["f"], [-1])]), "negative figures"),
        (dumps.pprof(["samples", "cpu"], [(["f"], [1, 2])]), "of cpu, not of a heap"),
    ]:
        (work / "bad").write_bytes(content)
        assert cause in daemon.ctl("import", work / "bad", status=1).stderr
    assert daemon.json("services")["rows"] == []


def test_odd_names_deep_stacks_and_many_stacks(daemon, work):
    samples = [([b"bad\xff\0<b>", "é" * 3000], [1, 10]), ([f"f{n}" for n in range(300)], [1, 20]),
               ([], [1, 40]), *(([f"g{n}", "main"], [1, 1]) for n in range(5000))]
    (work / "odd").write_bytes(dumps.pprof(["inuse_objects", "inuse_space"], samples))
    daemon.ctl("import", work / "odd")
    answer = daemon.query()
    assert (answer["total"]["live_bytes"], len(answer["rows"])) == (5070, 5003)
    assert row_at(answer, "bad\\xff\\x00<b>")["frames"][1]["function"] == "é" * 2000
    assert len(row_at(answer, "f0")["frames"]) == 256
    assert not daemon.json("status")["stored"]["pending_addresses"]
