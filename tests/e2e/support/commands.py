"""memprofctl's commands, as its help lists them."""
import re

from .paths import MEMPROFCTL
from .programs import run


def commands():
    listing = run(MEMPROFCTL, "--help").stdout.split("Example:")[0]
    return re.findall(r"^  (\w+) ", listing, re.M)


def help_of(command):
    return run(MEMPROFCTL, command, "--help").stdout
