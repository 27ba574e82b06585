"""
A machine of its own, in private namespaces: a real systemd as PID 1, on a tmpfs root that sees /usr
through an overlay, and has none of the distribution's services. Nothing in it reaches the host.
"""
import contextlib
import os
import pathlib
import signal
import subprocess

from .programs import run
from .waiting import wait_for

BOOT = r"""
set -e
mount -t tmpfs -o mode=755 none "$1"
cd "$1"
mkdir -p usr etc/systemd/system proc sys dev run root home old .upper .work var/log \
    var/lib/dpkg/info var/lib/dpkg/updates
mkdir -m 1777 tmp var/tmp
for name in bin sbin lib lib64; do ln -s usr/$name $name; done
ln -s ../run var/run
mount -t overlay -o lowerdir=/usr,upperdir=.upper,workdir=.work none usr
cp -r /etc/ld.so.conf /etc/ld.so.conf.d /etc/ld.so.cache /etc/alternatives etc
cp /usr/share/base-passwd/passwd.master etc/passwd
cp /usr/share/base-passwd/group.master etc/group
cp /var/lib/dpkg/status var/lib/dpkg
echo 1 >var/lib/dpkg/info/format
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id
rm -rf usr/lib/systemd/system usr/lib/systemd/system-generators usr/sbin/policy-rc.d usr/local
mkdir usr/lib/systemd/system usr/local
for unit in systemd-journald.service systemd-journald.socket; do
    cp /usr/lib/systemd/system/$unit usr/lib/systemd/system
done
for name in sysinit basic sockets shutdown multi-user; do
    printf '[Unit]\nDefaultDependencies=no\n' >usr/lib/systemd/system/$name.target
done
echo Wants=systemd-journald.service >>usr/lib/systemd/system/multi-user.target
printf '[Journal]\nReadKMsg=no\nAudit=\nStorage=volatile\n' >etc/systemd/journald.conf
mount -t proc none proc
mount -o bind,ro proc/sys proc/sys
mount -t sysfs -o ro none sys
mount -t cgroup2 none sys/fs/cgroup
mount -t tmpfs -o mode=755 none dev
for name in null zero full random urandom tty ptmx; do cp -aL /dev/$name dev; done
pivot_root . old
umount -l /old
mount --make-rshared /
exec env -i container=other /usr/lib/systemd/systemd --unit=multi-user.target --log-target=journal
"""


def own_cgroup():
    (mount, *_) = run("findmnt", "-n", "-t", "cgroup2", "-o", "TARGET").stdout.split()
    (path,) = [line[3:] for line in open("/proc/self/cgroup") if line.startswith("0::")]
    return pathlib.Path(mount + path.strip())


class Machine:
    def __init__(self, pid):
        self.pid = pid
        self.root = pathlib.Path(f"/proc/{pid}/root")

    def command(self, *command, user=None):
        """What runs a command on this machine."""
        become = ["setpriv", "--reuid", user, "--regid", user, "--init-groups"] if user else []
        return ["env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "nsenter", "--all",
                "--target", self.pid, *become, *command]

    def run(self, *command, user=None, **options):
        return run(*self.command(*command, user=user), **options)

    def unit(self, name, key):
        return self.run("systemctl", "show", "--value", "-p", key, name).stdout.strip()

    def journal(self, unit):
        return self.run("journalctl", "-u", unit, "-o", "cat").stdout


@contextlib.contextmanager
def booted(directory):
    directory.mkdir()
    cgroup = own_cgroup() / f"memprofd-test-{os.getpid()}"
    cgroup.mkdir()
    launcher = subprocess.Popen(
        ["unshare", "--pid", "--fork", "--kill-child", "--mount", "--net", "--uts", "--ipc",
         "--cgroup", "sh", "-c", BOOT, "boot", directory],
        stdin=subprocess.DEVNULL, preexec_fn=lambda: (cgroup / "cgroup.procs").write_text("0"))
    pid = None
    try:
        children = ("pgrep", "-P", launcher.pid)
        pid = int(wait_for(lambda: run(*children, status=None).stdout))
        machine = Machine(pid)
        wait_for(lambda: launcher.poll() is not None or
                 machine.root.joinpath("run/systemd/journal/stdout").exists() and
                 not machine.root.samefile("/"))
        machine.run("systemctl", "start", "systemd-journald.service")
        yield machine
    finally:
        if launcher.poll() is None:
            os.kill(pid or launcher.pid, signal.SIGKILL)
        launcher.wait()
        wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
        for path, _, _ in os.walk(cgroup, topdown=False):
            os.rmdir(path)
