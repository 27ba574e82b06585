"""Each form of debug information gives the frames that llvm-symbolizer gives."""
import pytest

from support.debug_forms import FLAGS, LIBC, in_forms, system_debug_file
from support.symbolizers import compare, return_addresses

pytestmark = pytest.mark.soak

RUST_FORMS = ["dwarf5", "zlib", "zstd", "debuglink", "minidebuginfo", "dwz", "dwo", "dwp"]
QUICK_FORMS = {"gcc": FLAGS, "clang-22": ["dwarf5", "dwo", "dwp", "dwp4"], "g++": ["dwp"],
               "clang++-22": [], "rustc": ["dwo"]}


def all_forms(compiler):
    if compiler == "rustc":
        return RUST_FORMS
    # Debian 12's dwz cannot read clang's DWARF 5. llvm-dwp hangs on some of gcc's, and so on any
    # large program: https://github.com/llvm/llvm-project/issues/203625
    unusable = ("dwz", "dwz5") if "clang" in compiler else ("dwp",)
    return [form for form in FLAGS if form not in unusable]


@pytest.mark.parametrize("compiler", QUICK_FORMS)
def test_each_form_gives_what_llvm_symbolizer_gives(new_daemon, work, soak, compiler):
    forms = all_forms(compiler) if soak else QUICK_FORMS[compiler]
    for form, program, reference in in_forms(compiler, forms, work, soak):
        daemon = new_daemon().start()
        addresses = return_addresses(program, 10_000 if soak else 1000)
        symbols = program.with_name("linked.debug") if form == "debuglink" else reference
        kinds = compare(daemon, program, reference, addresses, symbols)
        print(compiler, form, len(addresses), dict(kinds))
        assert kinds["equal"] > (0 if form == "minidebuginfo" else len(addresses) / 2)
        assert "cannot read" not in daemon.log
        daemon.stop()


def test_debians_libc_gives_what_llvm_symbolizer_gives(daemon, soak):
    addresses = return_addresses(LIBC, 10_000 if soak else 2000)
    kinds = compare(daemon, LIBC, LIBC, addresses, system_debug_file(LIBC))
    print("libc", len(addresses), dict(kinds))
    assert kinds["equal"] > len(addresses) / 3
