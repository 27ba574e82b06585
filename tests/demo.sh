#!/bin/bash
# Profiles a small program into a file, and finds its peak and its leak.
# Usage: demo.sh DIRECTORY_OF_PROGRAMS
set -euo pipefail
PATH=$(realpath "$1"):$PATH
SOURCE=$(realpath "$(dirname "$0")/programs/bookshop.cpp")
WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
cd "$WORK"

step() {
	printf '\n# %s\n$ %s\n' "$1" "${*:2}"
	"${@:2}"
}

g++ -g -O1 "$SOURCE" -o bookshop
step "Profile a program. It needs no daemon, and -g only for the lines." \
	memprofctl run -o bookshop.memprofd --sample all -- ./bookshop
step "What did it hold at its peak?" \
	memprofctl query --file bookshop.memprofd --by peak-bytes --group function --limit 3
step "What did it never free?" \
	memprofctl query --file bookshop.memprofd --by unfreed-bytes --limit 1
leak=$(memprofctl query --file bookshop.memprofd --by unfreed-bytes --csv --limit 1 | sed -n '2s/^\(.\{8\}\).*/\1/p')
printf '\n# Where is that?\n$ memprofctl show %s --file bookshop.memprofd --by unfreed-bytes --source\n…\n' "$leak"
memprofctl show "$leak" --file bookshop.memprofd --by unfreed-bytes --source | sed -n '/, by line of /,$p'
