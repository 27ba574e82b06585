#!/bin/busybox sh
# shellcheck shell=sh
# The first process of machine.sh's machine. It runs /command in the shared system, and powers off.
/bin/busybox --install -s /bin
for module in /modules/*; do
	insmod "$module"
done
project=$(cat /project)
share() {
	mkdir -p "$2"
	mount -t 9p -o trans=virtio,msize=512000,cache=loose "$1" "$2"
}
share packages /system
for kind in proc:proc devtmpfs:dev tmpfs:tmp cgroup2:sys/fs/cgroup; do
	mkdir -p "/system/${kind#*:}"
	mount -t "${kind%:*}" none "/system/${kind#*:}"
done
echo +memory >/system/sys/fs/cgroup/cgroup.subtree_control
share checkout "/system$project"
cp /command /system/tmp
ip link set lo up
# As the root of the mount tree, so that paths in other mount namespaces read as usual.
cd /system || exit
mount --move . /
chroot . /bin/bash /tmp/command
echo $? >".$project/build/arm64/status"
sync
poweroff -f
