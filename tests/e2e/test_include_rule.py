"""The check of the include rule, which `./dev lint` runs."""
import sys

import pytest

from support.paths import ROOT
from support.programs import run

pytestmark = pytest.mark.release_only


@pytest.mark.parametrize("source, header, is_allowed", [
    ("daemon/query/reports/a.c", "daemon/store/read/b.h", True),
    ("daemon/store/writer.c", "daemon/store/write/b.h", True),
    ("client/runtime/interpose/libc/a.c", "client/runtime/core/b.h", True),
    ("daemon/main.c", "proto/wire/b.h", True),
    ("daemon/store/db/a.c", "daemon/query/engine/b.h", False),
    ("daemon/store/write/a.c", "daemon/store/read/b.h", False),
    ("daemon/store/write/a.c", "daemon/store/writer.h", False),
    ("daemon/core/a.c", "client/lib/b.h", False),
    ("proto/base/a.c", "proto/model/b.h", False),
    ("proto/base/a.c", "../model/b.h", False),
    ("daemon/new/a.c", "daemon/core/b.h", False),
])
def test_only_lower_layers_may_be_included(work, source, header, is_allowed):
    (work / source).parent.mkdir(parents=True)
    (work / source).write_text(f'#include <stdio.h>\n#include "{header}"\n')
    result = run(sys.executable, ROOT / "tests/lint/include_rule.py", source, cwd=work,
                 status=0 if is_allowed else 1)
    assert is_allowed or result.stderr.startswith(f"{source}:2: ")
