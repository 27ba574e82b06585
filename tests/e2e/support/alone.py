"""A user who has an empty home, and no daemon."""
import json
import os
import pathlib

from .paths import MEMPROFCTL
from .programs import SANITIZER_OPTIONS, run


class Alone:
    def __init__(self, work, program=MEMPROFCTL, uid=None):
        self.home, self.scratch = work / "home", work / "tmp"
        for directory in self.home, self.scratch:
            directory.mkdir()
            os.chown(directory, uid or -1, -1)
        become = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"] if uid else []
        self.command = [*become, program]
        self.env = {**SANITIZER_OPTIONS, "HOME": str(self.home), "TMPDIR": str(self.scratch),
                    "PATH": f"{program.parent}:/usr/bin:/bin",
                    "MEMPROFD_RUNTIME_DIR": str(work / "no-daemon")}

    def ctl(self, *arguments, env=None, **options):
        return run(*self.command, *arguments, env={**self.env, **(env or {})}, cwd=self.home,
                   **options)

    def json(self, command, *arguments):
        return json.loads(self.ctl(command, "--json", *arguments).stdout)

    def leftovers(self):
        """Scratch files, and processes that have this user's environment."""
        found = list(self.scratch.iterdir())
        for process in pathlib.Path("/proc").glob("[0-9]*"):
            try:
                if f"HOME={self.home}\0".encode() in (process / "environ").read_bytes():
                    found.append(process)
            except OSError:
                continue
        return found
