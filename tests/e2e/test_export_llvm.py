"""The exports in LLVM's formats, the classes, and `cold`."""
import random
import re
import shutil

import pytest

from support import llvm, profiles, wire
from support.daemon import row_at
from support.paths import PROGRAMS
from support.programs import build_id, line_of, run


@pytest.fixture
def sizes():
    return llvm.instrumented("sizes.c")


def site_in(program, daemon, work):
    """A real stack of the program and its segments, for dumps with figures of our choosing."""
    daemon.ctl("import", "--service", "real", "--binary", program,
               llvm.profile(program, work / "real"))
    frames = row_at(daemon.query(), "make_buffer")["frames"][:2]
    code = re.search(r"LOAD +\S+ (\S+) \S+ \S+ (\S+) R E", run("readelf", "-lW", program).stdout)
    start = llvm.BIAS + int(code[1], 16)
    segment = (start, start + int(code[2], 16), llvm.BIAS, bytes.fromhex(build_id(program)))
    return [llvm.BIAS + int(frame["address"], 16) for frame in frames], [segment]


def test_every_field_agrees_with_llvms_own_merge_but_for_the_counters(daemon, work, sizes):
    generator = random.Random(5)
    pcs, segments = site_in(sizes, daemon, work)
    mibs = [llvm.random_mib(generator) for _ in range(20)]
    raw = work / "dumps"
    raw.write_bytes(b"".join(llvm.dump([(7, pcs, mib)], segments=segments) for mib in mibs))
    daemon.ctl("import", "--service", "dumps", raw)
    ours = row_at(daemon.query("--service", "dumps"), "make_buffer")["mib"]
    ((theirs,),
     ) = llvm.records(llvm.merged_by_llvm(raw, sizes, "--memprof-full-schema"))[0].values()
    for name in wire.FIELDS:
        discarded = sum(mib[name] for mib in mibs[1:]) if name.startswith("Num") else 0
        assert ours[name] == theirs[name] + discarded, name


def test_raw_and_yaml_give_llvm_the_same_records_as_memprof(daemon, new_daemon, work, sizes):
    for _ in range(3):
        llvm.profile(sizes, work / "in")
    daemon.ctl("import", "--binary", sizes, work / "in")
    summaries = [llvm.exported(daemon, work / f, format=f) for f in ("memprof", "raw", "yaml")]
    run("llvm-profdata-22", "merge", work / "yaml", "-o", work / "from_yaml")
    expected = llvm.summed_records(work / "memprof")
    assert [9, 3330] in [sums[:2] for sums in expected[0].values()]
    assert llvm.summed_records(work / "from_yaml") == expected
    assert llvm.summed_records(llvm.merged_by_llvm(work / "raw", sizes)) == expected
    run("llvm-profdata-19", "merge", work / "raw", "--profiled-binary", sizes, "-o", work / "by_19")
    assert summaries[0]["contexts"] == summaries[2]["contexts"] == len(expected[0])
    other = new_daemon().start()
    other.ctl("import", "--binary", sizes, work / "raw")
    assert other.query()["rows"] == daemon.query()["rows"]


@pytest.mark.parametrize("terse", [False, True])
def test_text_has_the_runtimes_layout(daemon, work, sizes, terse):
    options = f"print_text=1:print_terse={int(terse)}"
    theirs = llvm.profile(sizes, work / "text", options=options).read_text()
    daemon.ctl("import", "--binary", sizes, llvm.profile(sizes, work / "in"))
    ours = daemon.ctl("export", "--format", "text", *["--terse"] * terse, "-o", "-").stdout

    def shape(text):
        return set(re.sub(r"\d+", "0", text.split("Stack for id")[0]).splitlines())

    assert shape(ours) == shape(theirs)
    figures = "/3/370.00/10/1000/" if terse else "count 3, size (ave/min/max) 370.00 / 10 / 1000"
    assert figures in ours and figures in theirs
    line = line_of("llvm/sizes.c", "return malloc")
    assert re.search(rf"Stack for id \d+:\n    #0 0x\w+ in make_buffer \S+sizes.c:{line}:9\n", ours)


def test_builds_merge_and_the_bytes_depend_on_the_data_alone(new_daemon, work, sizes):
    builds = [sizes, llvm.instrumented("sizes.c", "-O0", "-no-pie")]
    raws = [llvm.profile(build, work / "in") for build in builds * 2]
    contents = []
    for order, when in [(raws, "now"), (raws[::-1], "3d")]:
        daemon = new_daemon("--host", when).start()
        for raw in order:
            daemon.ctl("import", "--time", when, *(f"--binary={each}" for each in builds), raw)
        llvm.exported(daemon, work / "out")
        contents.append((work / "out").read_bytes())
    assert contents[0] == contents[1]
    mibs = [mibs for mibs in llvm.records(work / "out")[0].values() if mibs[0]["TotalSize"] == 4440]
    assert [[mib["AllocCount"] for mib in each] for each in mibs] == [[12]]


def test_counts_beyond_32_bits_keep_their_averages_and_class(daemon, work, sizes):
    pcs, segments = site_in(sizes, daemon, work)
    for number in range(5):
        count = 2**32 - 1 - number
        mib = {"AllocCount": count, "TotalSize": count * 48, "TotalLifetime": count * 200_000,
               "TotalLifetimeAccessDensity": count * 4}
        (work / "big").write_bytes(llvm.dump([(1, pcs, mib)], segments=segments))
        daemon.ctl("import", "--service", "big", work / "big")
    assert daemon.query("--service", "big")["total"]["allocs"] == 5 * 2**32 - 15
    summary = llvm.exported(daemon, work / "memprof", "--service", "big")
    assert summary["cold"] == {"contexts": 1, "bytes": (5 * 2**32 - 15) * 48}
    llvm.exported(daemon, work / "raw", "--service", "big", format="raw")
    for indexed in (work / "memprof", llvm.merged_by_llvm(work / "raw", sizes)):
        ((count, *totals),) = llvm.summed_records(indexed)[0].values()
        assert [total / count for total in totals] == pytest.approx([48, 200_000, 4], rel=1e-8)


def test_what_is_left_out_is_counted_and_nothing_is_an_error(daemon, work, sizes):
    def refusal(*filters):
        result = daemon.ctl("export", "--format", "memprof", "-o", work / "out", *filters, status=1)
        assert "nothing to export" in result.stderr and not (work / "out").exists()
        return result.stderr

    refusal()
    sampled = wire.Producer(daemon, "sampled", tags=profiles.WITHOUT_ACCESSES).connect()
    sampled.stack(1, [])
    sampled.report(sampled.record(1, (2, 64), profiles.mib(2, 32, lifetime=10**6)))
    sampled.sync()
    assert "no access counts" in refusal()
    (work / "nameless").write_bytes(llvm.simple_dump(count=3))
    daemon.ctl("import", work / "nameless")
    assert "symbols add" in refusal("--service", "nameless")
    daemon.ctl("import", "--binary", sizes, llvm.profile(sizes, work / "in"))
    lines = daemon.ctl("export", "--format", "memprof", "-o", work / "out").stdout.splitlines()
    assert re.fullmatch(r"Exported +\d+ contexts?, 1.\d\d KiB", lines[0])
    assert re.fullmatch(r"Cold +0 contexts, 0 B", lines[1])
    assert re.fullmatch(r"Left out +1 context, 64 B: no access counts.*", lines[2])
    assert re.fullmatch(r"Left out +\d+ contexts?, .*: no frame has debug information", lines[3])
    assert "access_count (ave/min/max): ? / ? / ?" in daemon.ctl(
        "export", "--format", "text", "--service", "sampled", "-o", "-").stdout


def test_a_binary_that_arrives_later_names_the_frames(daemon, work, sizes):
    raw = llvm.profile(sizes, work / "in")
    assert "symbols add" in daemon.ctl("import", raw).stderr
    assert not any(row["frames"][0]["function"] == "make_buffer" for row in daemon.query()["rows"])
    (work / "build/debug").mkdir(parents=True)
    run("objcopy", "--only-keep-debug", sizes, work / "build/debug/sizes.debug")
    shutil.copy(PROGRAMS / "llvm/sizes.c", work / "build")
    assert daemon.json("import", "--binary", work / "build", raw)["already_imported"] == 1
    assert row_at(daemon.query(), "make_buffer")["allocs"] == 3


def cold_mib(count, size, lifetime, density):
    return {"AllocCount": count, "TotalSize": count * size, "TotalLifetime": count * lifetime,
            "TotalLifetimeAccessDensity": count * density}


def test_cold_ranks_by_bytes_and_shows_where_hosts_disagree(new_daemon, work):
    daemon = new_daemon()
    for host, shared_density in [("web-1", 0), ("web-2", 0), ("web-3", 900)]:
        mibs = [cold_mib(2, 1000, 300_000, 0), cold_mib(1, 5000, 250_000, shared_density),
                cold_mib(1, 10**6, 1000, 0), cold_mib(1, 10**6, 300_000, 50)]
        contexts = [(n, [llvm.BIAS + 0x1000 + n], mib) for n, mib in enumerate(mibs)]
        (work / host).write_bytes(llvm.dump([*contexts,
                                             (9, [1], {"AllocTimestamp": int(host[-1])})]))
        daemon.stop()
        daemon.config.write_text(f"host = {host}\n")
        daemon.start().ctl("import", "--service", "api", work / host)
    answer = daemon.json("cold")
    assert [(r["cold_bytes"], r["class"], r["hosts"]["cold"]) for r in answer["rows"]] == [
        (10_000, "notcold", 2), (6000, "cold", 3)]
    assert [each["host"] for each in answer["rows"][0]["disagreeing_hosts"]] == ["web-1", "web-2"]
    assert answer["cold"] == {"blocks": 6, "bytes": 6000}
    assert "cold on 2 of 3, only web-1, web-2" in daemon.ctl("cold").stdout
    assert daemon.json("cold", "--cold-lifetime", "1s")["rows"][0]["cold_bytes"] == 3 * 10**6
    assert daemon.json("cold", "--cold-density", "0.6")["rows"][0]["cold_bytes"] == 3 * 10**6
    result = daemon.ctl("cold", "--cold-lifetime", "1h")
    assert "--cold-lifetime" in result.stdout + result.stderr
