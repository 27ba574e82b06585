import pathlib
import shutil
import tempfile

import pytest

pytest.register_assert_rewrite("support")

from support.daemon import Daemon  # noqa: E402
from support.fleet import Fleet  # noqa: E402
from support.installed import installed, machine, packages  # noqa: E402, F401


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="run the tests marked soak at length")


@pytest.fixture
def soak(request):
    return request.config.getoption("--soak")


@pytest.fixture
def work():
    """A directory with a path short enough for sockets, which other users may enter."""
    path = pathlib.Path(tempfile.mkdtemp(prefix="memprofd-"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def new_daemon(work):
    """Makes daemons that are not started yet. Those left running must stop cleanly."""
    made = []

    def make(*options):
        made.append(Daemon(work / f"daemon{len(made)}", *options))
        return made[-1]

    yield make
    for each in made:
        each.stop()


@pytest.fixture
def daemon(new_daemon):
    return new_daemon().start()


@pytest.fixture
def fleet(work, new_daemon):
    return Fleet(work, new_daemon)
