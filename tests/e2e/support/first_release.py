"""Builds the first release from the project's history, which takes a minute or more."""
from .paths import ROOT
from .programs import run

COMMIT = "c40a23c"


def build_first_release(directory):
    """Returns its build directory."""
    run("git", "-C", ROOT, "archive", "--prefix=first/", "-o", directory / "first.tar", COMMIT)
    run("sh", "-ec", "tar -xf first.tar; cmake -S first -B made -G Ninja; ninja -C made",
        cwd=directory, timeout=1200)
    return directory / "made"
