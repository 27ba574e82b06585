"""Rules about the sources that no compiler checks."""
import re

import pytest

from support.paths import ROOT

pytestmark = pytest.mark.release_only


def test_every_insert_names_its_columns():
    """Otherwise the first migration that adds a column would break it."""
    inserts = [
        (path.name, table, follows) for path in ROOT.glob("daemon/**/*.[ch]")
        for table, follows in re.findall(r'(?:INSERT|REPLACE) INTO ([\w%.]+)[\s"\\]*(\S)',
                                         path.read_text())
        # This one appends its list in a loop.
        if path.name != "schema.c"]
    assert len(inserts) > 20 and [each for each in inserts if each[2] != "("] == []
