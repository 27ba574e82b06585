"""Builds programs with each form of debug information."""
import concurrent.futures
import os
import pathlib
import shutil

from .paths import BUILD, PROGRAMS, ROOT
from .programs import build_id, run

LIBC = pathlib.Path("/lib/x86_64-linux-gnu/libc.so.6")
GOOGLETEST = pathlib.Path("/usr/src/googletest")
XXHASH = pathlib.Path("/usr/include/xxhash.h")
SPLIT = "-gsplit-dwarf"

# The flags that each form is compiled with. `finish` does the rest.
FLAGS = {
    "dwarf5": [], "zlib": [], "zdebug": [], "zstd": [], "debuglink": [], "minidebuginfo": [],
    "dwz": [], "dwz5": [], "dwarf4": ["-gdwarf-4"], "dwarf64": ["-gdwarf64"], "lto": ["-flto"],
    "dwo": [SPLIT], "dwp": [SPLIT], "dwo4": [SPLIT, "-gdwarf-4"], "dwp4": [SPLIT, "-gdwarf-4"],
}


def system_debug_file(module):
    digits = build_id(module)
    return pathlib.Path(f"/usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug")


def split_off_debug_file(program, debug_file):
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("strip", program)


def add_mini_debug_info(program):
    mini = program.with_name("mini")
    run("objcopy", "--only-keep-debug", program, mini)
    run("strip", "--strip-debug", mini)
    run("xz", "-0f", mini)
    run("strip", program)
    run("objcopy", f"--add-section=.gnu_debugdata={mini}.xz", program)


def finish(form, built, directory):
    """Returns a copy in that form, and the file that llvm-symbolizer can say as much of.

    Packing a .dwp file deletes the .dwo files, so that nothing can fall back on them.
    """
    directory.mkdir()
    program = reference = pathlib.Path(shutil.copy(built, directory))
    if method := {"zlib": "zlib", "zdebug": "zlib-gnu", "zstd": "zstd"}.get(form):
        run("objcopy", f"--compress-debug-sections={method}", program)
    elif form == "debuglink":
        split_off_debug_file(program, directory / "linked.debug")
        run("objcopy", f"--add-gnu-debuglink={directory / 'linked.debug'}", program)
    elif form == "minidebuginfo":
        add_mini_debug_info(program)
        run("strip", "--strip-debug", built, "-o", reference := directory / "reference")
    elif form.startswith("dwz"):
        options = ["--dwarf-5"] if form == "dwz5" else []
        run("dwz", *options, "-m", "common.debug", "-r", program,
            shutil.copy(built, directory / "twin"), cwd=directory)
    elif form.startswith("dwp"):
        # GNU dwp reads only DWARF 4, and writes the older kind of index.
        run("dwp" if form == "dwp4" else "llvm-dwp-22", "-e", program, "-o", f"{program}.dwp",
            cwd=built.parent)
        for packed in built.parent.glob("*.dwo"):
            packed.unlink()
    # llvm-symbolizer reads neither dwz's shared file nor .zdebug sections.
    return program, built if form in ("dwz", "dwz5", "zdebug") else reference


def compile_library(compiler, sources, flags, directory):
    directory.mkdir()
    objects = [directory / f"{number}.o" for number in range(len(sources))]
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda source, output: run(compiler, "-g", "-O2", "-fPIC", "-w", *flags, "-c",
                                                 source, "-o", output.name, cwd=directory),
                      sources, objects))
    linker = ["-fuse-ld=lld"] if "clang" in compiler else []
    run(compiler, "-g", "-O2", "-shared", *linker, *flags, "-Wl,--build-id", "-xnone", *objects,
        "-o", directory / "program", timeout=1200)
    return directory / "program"


def compile_c(compiler, flags, directory, is_large):
    """The small one avoids the project's own code, where any edit could make llvm-dwp hang."""
    if not is_large:
        flags = [*flags, "-xc", "-D_GNU_SOURCE", "-DXXH_IMPLEMENTATION",
                 "-DXXH_STATIC_LINKING_ONLY"]
        return compile_library(compiler, [XXHASH, PROGRAMS / "faults.c"], flags, directory)
    sources = sorted([*ROOT.glob("proto/*/*.c"), *ROOT.glob("daemon/**/*.c")])
    flags = [*flags, f"-I{ROOT}", f"-I{BUILD}/proto", "-D_GNU_SOURCE", '-DMEMPROFD_VERSION=""']
    return compile_library(compiler, sources, flags, directory)


def compile_cxx(compiler, flags, directory, is_large):
    roots = [GOOGLETEST / "googletest", GOOGLETEST / "googlemock"]
    names = ["gtest-all.cc", "gmock-all.cc"] if is_large else ["gtest-test-part.cc"]
    flags = [*flags, *(f"-I{root}{end}" for root in roots for end in ("", "/include"))]
    return compile_library(compiler, [root / "src" / name for root, name in zip(roots, names)],
                           flags, directory)


def compile_rust(compiler, flags, directory, is_large):
    """The program is Rust's test harness and standard library."""
    directory.mkdir()
    split = ["-Zunstable-options", "-Csplit-debuginfo=unpacked"] if SPLIT in flags else []
    run(compiler, "-g", "-O", "--test", *split, PROGRAMS / "sites.rs", "-o", directory / "program",
        env={**os.environ, "RUSTC_BOOTSTRAP": "1"}, cwd=directory)
    return directory / "program"


COMPILERS = {"gcc": compile_c, "clang-22": compile_c, "g++": compile_cxx, "clang++-22": compile_cxx,
             "rustc": compile_rust}


def in_forms(compiler, forms, directory, is_large=False):
    """Yields each form's name, program and reference. Equal flags are compiled once."""
    built = {}
    for form in forms:
        flags = tuple(FLAGS[form])
        if flags not in built:
            built[flags] = COMPILERS[compiler](compiler, flags, directory / f"build{len(built)}",
                                               is_large)
        yield form, *finish(form, built[flags], directory / form)
