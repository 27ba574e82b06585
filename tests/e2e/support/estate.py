"""Hosts with some of everything that can be reported, for comparing what answers about them."""
import struct

from . import llvm, wire
from .profiles import DAY, HOUR, MINUTE, Binary, Process, mib, touched

BINARIES = [Binary("parse", "cache", "leak", "idle", "main", f"release_{n}") for n in (1, 2)]
ODD = "o'brien \\' OR 1=1 --\\"


def fill(host, number, start_ms, raw, program):
    """`start_ms` is a whole hour, three or more ago."""
    binary = BINARIES[number % 2]
    labels = {"zone": "ab"[number % 2], "owner": ODD if number == 1 else "team*"}
    api = Process(host, binary, "api", labels=labels, tags=wire.NAMES, histograms=True,
                  started_ms=start_ms - 9 * HOUR)
    for step, time_ms in enumerate([*range(start_ms - 9 * HOUR, start_ms, HOUR),
                                    *range(start_ms, start_ms + 2 * HOUR, 20 * MINUTE)], 1):
        leaked = step * (number + 1)
        api.store(
            api.at(("parse", "main"), allocated=(step, step * 48),
                   freed=touched(step, 48, 5, 90, histogram=[step] * (number + 1),
                                 AllocCpuId=number)),
            api.at(("leak", "main"), allocated=(number + 1, (number + 1) * 1000),
                   live=(leaked, leaked * 1000),
                   held=touched(leaked, 1000, step * HOUR, 10**7 * (number == 2))),
            api.at(("cache", "main"), live=(step % 3, step % 3 * 7)),
            *api.peak(time_ms + number, leak=leaked * 1000, **{("parse", "cache")[step % 2]: 48}),
            wire.section(3, wire.varints(2) + wire.optional(step << 20) + wire.optional(step)
                         + wire.varints(2, 0, step)),
            time_ms=time_ms + number)
    batch = Process(host, binary, "batch", sample_bytes=4096, started_ms=start_ms + number)
    batch.store(batch.at("idle", allocated=(40, 4000, 2, 760, 7_600_000), freed=mib(20, 100),
                         live=(20, 2000, 1, 380, 3_800_000)), time_ms=start_ms + 5 * MINUTE
                + number)
    batch.store(wire.status(wire.GOODBYE, 3, dropped=number), time_ms=start_ms + 70 * MINUTE
                + number)
    checks = host.state_dir.parent / "checks"
    checks.write_bytes(b"\x08/gone/app\0" + struct.pack("<4Q", 0x1235, 4 << 61 | 7, 0, 0))
    host.ctl("import", "--binary", program, "--time", (start_ms - DAY) // 1000, raw, checks)
    return api


def fill_all(hosts, start_ms, work):
    program = llvm.instrumented("hints.cpp")
    return [fill(host, number, start_ms, llvm.profile(program, work / "raw"), program)
            for number, host in enumerate(hosts)]
