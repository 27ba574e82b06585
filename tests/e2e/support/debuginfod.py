"""Debian's debuginfod, serving a directory, for clients on loopback."""
import contextlib
import socket
import subprocess
import urllib.request

from .programs import build_id
from .waiting import wait_for


def has_file(url, module):
    with contextlib.suppress(OSError):
        return urllib.request.urlopen(f"{url}/buildid/{build_id(module)}/debuginfo").read()


@contextlib.contextmanager
def debuginfod(directory, *modules, launcher=()):
    """Yields the URL, once the server has these modules' debug files."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*launcher, "debuginfod", "-d", ":memory:", "-p", str(port), "-F", directory]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env={"PATH": "/usr/bin"}) as server:
        try:
            url = f"http://127.0.0.1:{port}"
            wait_for(lambda: all(has_file(url, module) for module in modules))
            yield url
        finally:
            server.kill()
