#!/bin/bash
# Runs a command in Debian's testing release, which it first installs into a directory. The command
# sees the project, and has mounts of its own. It needs root.
# Usage: system.sh DIRECTORY PACKAGES COMMAND...
set -euo pipefail

root=$(realpath -m "$1")
packages=$2
project=$(realpath "$(dirname "$0")/../..")
shift 2

inside() {
	# shellcheck disable=SC2016 # the inner shell fills these in
	unshare --mount sh -ec 'root=$1 project=$2; shift 2; mkdir -p "$root$project"
		mount --bind "$root" "$root"
		for each in /proc /sys /dev; do mount --rbind "$each" "$root$each"; done
		mount --bind "$project" "$root$project"
		exec chroot "$root" env -C "$project" PATH=/usr/bin:/usr/sbin "$@"' sh "$root" "$project" "$@"
}

if [[ $(cat "$root/packages" 2>/dev/null) != "$packages" ]]; then
	echo "dev: installing Debian testing into $root" >&2
	# shellcheck disable=SC2016 # apt fills this in
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
	[[ -x $root/usr/bin/apt-get ]] || debootstrap --variant=minbase testing "$root" "$mirror" >/dev/null
	printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d"
	chmod +x "$root/usr/sbin/policy-rc.d"
	# shellcheck disable=SC2086 # a list of words
	inside env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages >/dev/null
	echo "$packages" >"$root/packages"
fi
inside "$@"
