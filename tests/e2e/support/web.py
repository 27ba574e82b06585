"""memprofctl web, and the scripts that drive the page."""
import contextlib
import shutil
import subprocess

from .paths import MEMPROFCTL, ROOT
from .programs import run


@contextlib.contextmanager
def serving(daemon, *options, env=None):
    """Gives the page's address."""
    environment = {k: v for k, v in daemon.env.items() if not k.endswith("DISPLAY")}
    with subprocess.Popen([MEMPROFCTL, "web", *options], stdout=subprocess.PIPE, text=True,
                          stderr=subprocess.DEVNULL, env={**environment, **(env or {})}) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
    assert process.returncode == 0


def drive(script, *arguments):
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    result = run("node", ROOT / "tests/web" / script, chromium, *arguments, status=None)
    assert result.returncode == 0, result.stderr
    return result.stdout
