"""Checks that each source file includes only its own folder and the layers below it.

Usage: include_rule.py FILE...    with paths relative to the project's root
"""
import pathlib
import re
import sys

# The subfolders of each folder, lowest layer first. Folders that share a layer may not include
# each other. A file that lies beside the subfolders, such as main.c, is above them all.
LAYERS = {
    "": ["proto", "client daemon"],
    "proto": ["base", "model", "wire fleet request formats", "transport", "import"],
    "client": ["lib hints", "runtime", "ctl"],
    "client/runtime": ["arch", "core", "counting idle report", "interpose"],
    "client/ctl": ["print link inspect", "attach", "commands", "describe"],
    "daemon": ["core", "store", "symbols clickhouse", "ingest", "query", "http",
               "forward collect admin"],
    "daemon/store": ["db", "write read retention"],
    "daemon/query": ["engine", "reports export"],
}
INCLUDE = re.compile(r'\s*#\s*include\s*(?:"(.+)"|<((?:proto|client|daemon)/.+)>)')
GENERATED = {"counting_flags.h", "pprof.pb-c.h"}


def layer_of(folder: str, parts: tuple[str, ...]) -> int:
    """The layer, within `folder`, of the file whose path goes on with `parts`."""
    layers = LAYERS[folder]
    if len(parts) == 1:
        return len(layers)
    for number, names in enumerate(layers):
        if parts[0] in names.split():
            return number
    raise LookupError(f"{pathlib.PurePath(folder, parts[0])}/ has no layer; add it to {__file__}")


def may_include(source: str, header: str) -> bool:
    folder = ""
    here, there = pathlib.PurePath(source).parts, pathlib.PurePath(header).parts
    while folder in LAYERS:
        own, other = layer_of(folder, here), layer_of(folder, there)
        if here[0] != there[0] or len(here) == 1:
            return other < own or len(here) == len(there) == 1
        folder = str(pathlib.PurePath(folder, here[0]))
        here, there = here[1:], there[1:]
    return True


def fault_of(source: str, header: str) -> str | None:
    if header in GENERATED:
        return None
    if not header.startswith(("proto/", "client/", "daemon/")) or ".." in header:
        return f"name {header} by its path from the project's root"
    try:
        if not may_include(source, header):
            return f"{header} is not in a lower layer; see docs/architecture.md"
    except LookupError as error:
        return str(error)
    return None


def main(sources: list[str]) -> int:
    faults = 0
    for source in sources:
        for number, line in enumerate(pathlib.Path(source).read_text().splitlines(), 1):
            if (found := INCLUDE.match(line)) and (fault := fault_of(source, found[1] or found[2])):
                print(f"{source}:{number}: {fault}", file=sys.stderr)
                faults += 1
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
