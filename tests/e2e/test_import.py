"""memprofctl import, on LLVM's own files and on files written here."""
import gzip
import os
import pty
import random
import resource
import struct
import time

import pytest

from support import llvm, wire
from support.paths import MEMPROFCTL, ROOT, SANITIZED
from support.programs import run

SAMPLES = ROOT / "tests/samples"


def sample(name):
    return (SAMPLES / f"{name}.memprofraw").read_bytes()


def written(directory, **contents):
    for name, content in contents.items():
        (directory / name).write_bytes(content)
    return [directory / name for name in contents]


def totals(daemon, *filters):
    answer = daemon.query(*filters)
    accesses = sum(row["accesses"] for row in answer["rows"])
    return answer["total"]["allocs"], answer["total"]["alloc_bytes"], accesses


def zstd(content):
    return run("zstd", "-c", input=content, text=False).stdout


@pytest.mark.parametrize("name, expected", [
    ("v3", (5, 1135, 6111)), ("v4", (5, 1135, 6111)), ("v5", (5, 1135, 6111)),
    ("v5-trailing-stats", (5, 1135, 6111)), ("v4-histogram", (5, 1135, 1390)),
    ("v5-histogram", (5, 1135, 1366)), ("v5-three-dumps", (5, 448, 5)),
])
def test_each_sample_gives_its_sums(daemon, work, name, expected):
    result = daemon.ctl("import", *written(work, raw=sample(name)))
    assert totals(daemon) == expected
    assert ("repeats the live blocks" in result.stderr) == ("dumps" in name)
    for row in daemon.query()["rows"]:
        buckets = (row["mib"]["MaxSize"] + 7) // 8 if "histogram" in name else 0
        assert len(row["mib"]["AccessHistogram"] or []) == buckets
        assert row["live_bytes"] is None


def test_a_directory_may_mix_versions_compression_and_text(daemon, work):
    (work / "in/deeper").mkdir(parents=True)
    written(work / "in", a=gzip.compress(sample("v3")), b=zstd(sample("v4")))
    written(work / "in/deeper", c=b"Stats: 0M freed\n" + sample("v5") + b"Stats: end\n",
            d=gzip.compress(llvm.simple_dump()[:50]) + gzip.compress(llvm.simple_dump()[50:]))
    written(work / "in", **{".hidden": b"junk"})
    result = daemon.ctl("import", "--service", "mixed", "--label", "env=test", work / "in")
    assert result.stdout == "Imported   4 files\nAllocated  3.42 KiB in 16 blocks\n"
    assert totals(daemon, "--service", "mixed", "--label", "env=test") == (16, 3505, 18333)


@pytest.mark.parametrize("operands", [["-"], []])
def test_standard_input(daemon, operands):
    daemon.ctl("import", *operands, input=zstd(sample("v5")), text=False)
    assert totals(daemon, "--service", "imported") == (5, 1135, 6111)


def test_a_file_counts_once_however_it_comes_back(daemon, work):
    plain, copy, packed = written(work, a=sample("v5"), b=sample("v5"), c=zstd(sample("v5")))
    summary = daemon.json("import", plain, copy)
    assert (summary["imported"], summary["already_imported"], summary["allocs"]) == (1, 1, 5)
    daemon.stop()
    result = daemon.start().ctl("import", "--service", "other", packed)
    assert result.stdout == "Imported   0 files\nSkipped    1 file, already imported\n"
    assert totals(daemon) == (5, 1135, 6111)


def test_a_file_that_has_grown_adds_only_its_new_dumps(daemon, work):
    first = llvm.simple_dump(count=1)
    daemon.ctl("import", *written(work, raw=first))
    summary = daemon.json("import", *written(work, raw=first + llvm.simple_dump(count=10) + first))
    assert (summary["imported"], summary["allocs"]) == (1, 11)
    assert totals(daemon)[0] == 12


def test_a_dump_larger_than_a_batch_is_whole_and_counts_once(daemon, work):
    mib = {"AllocCount": 2, "TotalSize": 64}
    paths = written(work, raw=llvm.dump([(n, [llvm.BIAS + 0x1000 + n], mib) for n in range(9000)]))
    for _ in range(2):
        daemon.ctl("import", *paths)
    answer = daemon.json("query")
    assert (answer["row_count"], answer["total"]["alloc_bytes"]) == (9000, 9000 * 64)


def test_files_in_any_order_give_the_sums_minimums_and_maximums(new_daemon, work):
    generator = random.Random(3)
    inputs = [{site: llvm.random_mib(generator) for site in range(4)} for _ in range(12)]
    paths = []
    for number, mibs in enumerate(inputs):
        # Each file has its own stack ids and load address, as each process does.
        bias, ids = llvm.BIAS + number * 0x100000, generator.sample(range(100), 4)
        contexts = [(ids[site], [bias + 0x1000 + site], mib) for site, mib in mibs.items()]
        content = llvm.dump(contexts,
                            segments=[(bias + 0x1000, bias + 0x9000, bias, llvm.BUILD_ID)])
        paths += written(work, **{f"raw.{number}": content})
    answers = []
    for _ in range(2):
        daemon = new_daemon().start()
        generator.shuffle(paths)
        daemon.ctl("import", *paths[:5])
        daemon.ctl("import", *paths[5:])
        answers.append(daemon.query()["rows"])
    assert answers[0] == answers[1] and len(answers[0]) == 4
    rules = {"Min": min, "Max": max, "Tot": sum, "Num": sum}
    for row in answers[0]:
        mibs = [each[int(row["frames"][0]["address"], 16) - 0x1000] for each in inputs]
        for name in wire.FIELDS:
            if rule := sum if name == "AllocCount" else rules.get(name[:3]):
                assert row["mib"][name] == rule(mib[name] for mib in mibs), name


def test_data_is_dated_by_the_file_or_by_time(daemon, work):
    old, other = written(work, old=llvm.simple_dump(count=1), other=llvm.simple_dump(count=10))
    os.utime(old, (time.time() - 3 * 86400,) * 2)
    daemon.ctl("import", old)
    daemon.ctl("import", "--time", "2h", other)
    assert totals(daemon, "--since", "4d", "--until", "2d")[0] == 1
    assert totals(daemon, "--since", "3h", "--until", "1h")[0] == 10
    assert "is not valid for time" in daemon.ctl("import", "--time", "soon", old, status=2).stderr
    assert "future" in daemon.ctl("import", "--time", "2999-01-01T00:00:00Z", old, status=2).stderr


def test_a_file_that_retention_would_drop_is_refused_until_it_is_redated(daemon, work):
    (path,) = written(work, ancient=llvm.simple_dump())
    os.utime(path, (time.time() - 400 * 86400,) * 2)
    assert f"{path}: it is dated so long ago that retention" in daemon.ctl("import", path,
                                                                           status=1).stderr
    assert daemon.json("import", "--time", "now", path)["imported"] == 1


def with_word(content, offset, value):
    return content[:offset] + struct.pack("<Q", value) + content[offset + 8:]


def bad_files():
    good = llvm.simple_dump(count=1000)
    mibs_at, stacks_at = struct.unpack_from("<2Q", good, 32)
    return {
        "empty": (b"", "it is empty"),
        "cut_magic": (good[:5], "truncated"),
        "cut": (good[:-8], "truncated"),
        "cut_second_dump": (good + good[:60], "truncated"),
        "cut_gzip": (gzip.compress(good)[:-9], "truncated"),
        "cut_zstd": (zstd(good)[:-5], "truncated"),
        "broken_gzip": (gzip.compress(good)[:-8] + bytes(8), "damaged"),
        "foreign": (b"\x89PNG\r\n\x1a\n" + bytes(100), "neither a raw MemProf profile"),
        "notes": (b"some notes\n", "neither a raw MemProf profile"),
        "text": (b"Recorded MIBs (incl. live on exit):\n", "print_text=1"),
        "indexed": ((SAMPLES / "indexed-v3-example.profdata").read_bytes(), "indexed profile"),
        "newer": (with_word(good, 8, 6), "raw version 6"),
        "junk_after": (good + bytes(range(32)), "damaged"),
        "version_1": (sample("v1"), "import it with --binary"),
        "version_2": (sample("v2"), "import it with --binary"),
        "huge_size": (with_word(good, 16, 1 << 62), "truncated"),
        "huge_offset": (with_word(good, 32, 1 << 62), "damaged"),
        "huge_segments": (with_word(good, 48, 1 << 58), "damaged"),
        "huge_mibs": (with_word(good, mibs_at, 1 << 40), "damaged"),
        "huge_histogram": (with_word(good, mibs_at + 16 + 132, (1 << 32) - 1), "damaged"),
        "huge_depth": (with_word(good, stacks_at + 16, 1 << 61), "damaged"),
        "stackless": (with_word(good, stacks_at + 8, 99), "a MIB has no stack"),
        "cut_checks": (b"\x08/bin/x\0" + struct.pack("<3Q", 9, 7, 0), "truncated"),
    }


def test_each_bad_file_gets_one_line_and_the_others_are_imported(daemon, work):
    bad = bad_files()
    paths = written(work, **{name: content for name, (content, _) in bad.items()},
                    good=sample("v5"))
    # No count within a file may claim memory. A sanitizer needs far more address space.
    limit = None if SANITIZED else lambda: resource.setrlimit(resource.RLIMIT_DATA, (64 << 20,) * 2)
    result = daemon.ctl("import", *paths, work / "absent", status=1, preexec_fn=limit)
    for name, (_, reason) in {**bad, "absent": (None, "No such file")}.items():
        (line,) = [each for each in result.stderr.splitlines() if f"{work / name}: " in each]
        assert reason in line
    assert f"Failed     {len(bad) + 1} files" in result.stdout
    assert totals(daemon) == (5, 1135, 6111)
    assert daemon.sql("SELECT count(*) FROM series") == [(1,)]


def test_wrong_operands_are_explained(daemon, work):
    (work / "none").mkdir()
    (path,) = written(work, raw=sample("v5"))
    assert "it has no files" in daemon.ctl("import", work / "none", status=1).stderr
    for binary, reason in [(work / "absent", "No such file"), (path, "no 64-bit executable")]:
        assert reason in daemon.ctl("import", "--binary", binary, path, status=1).stderr
    assert "pass it with --binary" in daemon.ctl("import", MEMPROFCTL, status=1).stderr
    daemon.stop()
    assert "memprofd &" in daemon.ctl("import", path, status=1).stderr


def test_a_terminal_gets_a_progress_bar_that_is_erased(daemon, work):
    paths = written(work, a=sample("v4"), b=sample("v5"))
    terminal, device = pty.openpty()
    with open(terminal, "rb", buffering=0) as screen, open(device, "wb") as output:
        run("sh", "-c", 'exec "$@" 2>&1', "sh", MEMPROFCTL, "import", *paths, env=daemon.env,
            stdout=output)
        shown = screen.read(4096)
    assert b"] 0 of 2 files" in shown and b"files\r\x1b[K" in shown
    assert "\r" not in daemon.ctl("import", *paths).stderr


def test_an_import_cannot_hold_live_blocks_or_go_without_a_digest(daemon):
    digest = wire.section(4, bytes(16))
    for make, reason in [
        (lambda sender: [digest, sender.record(1, live=(1, 8))], "only a process has live blocks"),
        (lambda sender: [sender.record(1, allocated=(1, 8))], "no digest"),
    ]:
        sender = wire.Producer(daemon, flags=2).connect()
        sender.stack(1, [])
        sender.report(*make(sender))
        assert reason in sender.refusal()
    assert daemon.query()["rows"] == []
