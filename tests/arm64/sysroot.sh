#!/bin/bash
# Unpacks Debian's arm64 packages, with their dependencies, into a directory. It keeps package lists
# of its own there, so the machine gains no second architecture.
# Usage: sysroot.sh DIRECTORY PACKAGE...
set -euo pipefail

root=$(realpath -m "$1")
shift
[[ $(cat "$root/packages" 2>/dev/null) != "$*" ]] || exit 0
echo "dev: unpacking arm64 packages into $root" >&2
mkdir -p "$root"/apt/{lists,archives}/partial
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=true
	-o APT::Sandbox::User="$(id -un)" -o Dir::State="$root/apt" -o Dir::State::status=/dev/null
	-o Dir::Cache="$root/apt" -o Dir::Cache::archives="$root/apt/archives")
if [[ $* == *-backports* ]]; then
	# shellcheck disable=SC2016 # apt fills these in
	apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE)-backports main' 'Label: Debian' |
		grep -m 1 ' bookworm-backports' >"$root/apt/backports.list"
	apt+=(-o Dir::Etc::SourceList="$root/apt/backports.list")
fi
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends --yes "$@" >/dev/null
for package in "$root"/apt/archives/*.deb; do
	dpkg-deb --extract "$package" "$root"
done
rm -r "$root/apt"
# An absolute link would lead to this machine's own files.
find "$root" -type l -lname '/*' -print0 | while read -rd '' link; do
	ln -sfnr "$root$(readlink "$link")" "$link"
done
echo "$*" >"$root/packages"
