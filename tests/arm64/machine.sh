#!/bin/bash
# Runs a command as root on an emulated arm64 machine, with signed return addresses and 16 KiB pages.
# That has the packages of build/arm64-system, and this project at its own path.
# QEMU's user mode would not do: it lacks ptrace, seccomp, and pages that a fork wipes.
set -euo pipefail
cd "$(dirname "$0")/../.."
kernel=build/arm64-kernel
initrd=build/arm64/initrd

rm -rf $initrd build/arm64/status
mkdir -p $initrd/{bin,modules}
cp $kernel/bin/busybox $initrd/bin
cp tests/arm64/init.sh $initrd/init
order=0
for module in netfs 9pnet 9pnet_virtio 9p; do
	xz -dc "$(find $kernel -name "$module.ko.xz")" >"$initrd/modules/$order.ko"
	order=$((order + 1))
done
echo "$PWD" >$initrd/project
printf '%q ' cd "$PWD" >$initrd/command
printf '\n%s' "$(printf '%q ' env PATH=/usr/bin:/bin HOME=/tmp MEMPROFD_BUILD="$PWD/build/arm64" "$@")" \
	>>$initrd/command
(cd $initrd && find . | cpio --quiet -o -H newc) >$initrd.cpio

qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on,sve128=on -smp "$(nproc)" -m 8G -nographic -nic none \
	-no-reboot -kernel $kernel/boot/vmlinuz-* -initrd $initrd.cpio -append 'quiet panic=-1' \
	-virtfs local,path=build/arm64-system,mount_tag=packages,security_model=none \
	-virtfs local,path=.,mount_tag=checkout,security_model=none,multidevs=remap </dev/null
exit "$(cat build/arm64/status)"
