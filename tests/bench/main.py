"""Runs tests/bench/bench_NAME.py for each NAME given, or all. Each defines main(directory)."""
import importlib
import pathlib
import sys
import tempfile


def main():
    files = sorted(pathlib.Path(__file__).parent.glob("bench_*.py"))
    known = [path.stem.removeprefix("bench_") for path in files]
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"no benchmark named {', '.join(unknown)}; there are: {', '.join(known)}")
    for name in sys.argv[1:] or known:
        print(f"\n== {name}", flush=True)
        with tempfile.TemporaryDirectory(prefix="memprofd-") as directory:
            importlib.import_module(f"bench_{name}").main(pathlib.Path(directory))


main()
