"""Real programs have the same output, status, threads and descriptors, plain and profiled."""
import shlex
import shutil

import pytest
from support.paths import PROGRAMS, RUNTIME
from support.programs import run
from support.runtime import build_plain

pytestmark = [pytest.mark.release_only, pytest.mark.soak]

# Each runs in a directory with the files below. Without --soak, only every tenth does.
COMMANDS = """
bash -c 'for i in 1 2 3; do echo $(seq $i | wc -l); done; exec 7</dev/null; exit 3'
dash -c 'trap "echo caught" USR1; kill -USR1 $$; kill -TERM $$'
perl -e 'my %h = map { $_ => "x" x $_ } 1..3000; fork or exit; wait; print scalar keys %h'
/usr/bin/python3 -W error -c 'import ctypes, os, ssl; os.fork() or os._exit(0); print(os.wait()[1])'
lua5.4 -e 'local t = {} for i = 1, 1e5 do t[i] = tostring(i) end print(#table.concat(t))'
gawk '{ n[$1 % 97] += $1 } END { print n[5] }' numbers
mawk '{ s = s $1 } END { print length(s) }' numbers
sed -E 's/(.)(.)/\\2\\1/' numbers
grep -cP '(\\d)\\1{2}' numbers
sort -r --parallel=2 -S 1M numbers
sqlite3 :memory: 'SELECT length(group_concat(value)) FROM generate_series(1, 50000)'
jq -s 'map({n: .}) | group_by(.n % 7) | map(length)' numbers
m4 -DN=5 words.c
diff numbers words.c
find /usr/include/linux -name 'if_*' -exec basename {} +
tar --mtime=@0 -czf - numbers words.c
du -a /usr/include/linux
bzip2 -c numbers
xz -T2 --block-size=200KiB -c numbers
zstd -T2 -c numbers
git diff --no-index --stat numbers words.c
make -f /dev/null --eval 'all: ; @echo $(words $(file <numbers))'
ninja -f /dev/null -t list
cmake -E sha256sum numbers
gcc -O2 -D_GNU_SOURCE -S -o - words.c
g++ -O1 -S -o - -x c++ words.c
clang-14 -O2 -S -o - words.c
clang-22 -O2 -S -o - words.c
ld.lld --threads=2 -shared -o - --whole-archive /usr/lib/x86_64-linux-gnu/libc_nonshared.a
objdump -d /bin/true
readelf -a /bin/true
nm -DC /usr/lib/x86_64-linux-gnu/libstdc++.so.6
llvm-objdump-22 -d /bin/true
gdb -nx -batch -ex 'maint set worker-threads 0' -ex 'print sizeof(long)' /bin/true
file /bin/true words.c
man -l /dev/null
iconv -f UTF-8 -t UTF-16 words.c
getent passwd root
ls -lR --time-style=+ /usr/include/linux/netfilter
ps -o comm= -p 1
openssl dgst -sha512 numbers
ssh -F /dev/null -G nowhere.invalid
curl -s file:///usr/include/stdio.h
dpkg-query -L libc6
apt-config dump
systemd-analyze calendar --base-time=@0 --iterations=0 weekly
redis-server --version
nginx -tq -e stderr -p . -c nginx.conf
haproxy -vv
node -e 'console.log(JSON.stringify([...Array(1e5).keys()]).length)'
""".strip().splitlines()


def pytest_generate_tests(metafunc):
    chosen = COMMANDS[::1 if metafunc.config.getoption("--soak") else 10]
    metafunc.parametrize("command", chosen, ids=lambda command: command.split()[0].split("/")[-1])


def test_a_real_program_cannot_tell(daemon, work, command):
    (work / "numbers").write_text("".join(f"{n * 7919 % 100003}\n" for n in range(100000)))
    (work / "nginx.conf").write_text("pid nginx.pid; events {}")
    for name in "words.c", "scenario.h":
        shutil.copy(PROGRAMS / "runtime" / name, work)
    path = f"{daemon.env['PATH']}:/usr/sbin"

    def observed(*variables):
        result = run(build_plain("observe.c"), work / "seen", *variables, *shlex.split(command),
                     env={**daemon.env, "PATH": path}, cwd=work, status=None, text=False)
        seen = sorted((work / "seen").read_text().splitlines())
        return result.returncode, result.stderr, seen, result.stdout

    plain = observed()
    assert plain[0] != 70 and plain[2], plain[1]
    for sample in "512KiB", "all":
        assert observed(f"LD_PRELOAD={RUNTIME}", f"MEMPROFD_SAMPLE={sample}",
                        f"MEMPROFD_SERVICE={sample}") == plain, sample
    # --idle has a thread, but the program must do the same.
    status, errors, _, output = observed(f"LD_PRELOAD={RUNTIME}", "MEMPROFD_SAMPLE=2KiB",
                                         "MEMPROFD_IDLE=1", "MEMPROFD_INTERVAL=10ms")
    assert (status, errors, output) == (*plain[:2], plain[3])
    daemon.sync()
    assert daemon.query("--service", "all")["total"]["allocs"] > 0
