#!/bin/bash
# Three hosts and a collector on loopback; with --clickhouse, two collectors over two shards.
# Usage: fleet_demo.sh DIRECTORY_OF_PROGRAMS [--clickhouse]
set -euo pipefail
PATH=$(realpath "$1"):$PATH
TESTS=$(realpath "$(dirname "$0")")
WORK=$(mktemp -d)
STARTED=()
cd "$WORK"

# ClickHouse takes seconds to stop in order, and nothing here is kept.
clean_up() {
	{ kill -KILL "${STARTED[@]}" && wait; } 2>/dev/null || true
	rm -rf "$WORK"
}
trap clean_up EXIT

wait_for() {
	local deadline=$((SECONDS + 60))

	until "$@" >/dev/null 2>&1; do
		((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2 && tail ./*.log >&2 && exit 1; }
		sleep 0.05
	done
}

start_daemon() {
	local name=$1

	shift
	memprofd --config /dev/null --state-dir "$name" --runtime-dir "$WORK/$name" --host "$name" "$@" 2>"$name.log" &
	STARTED+=($!)
	wait_for grep ready: "$name.log"
}

on() {
	MEMPROFD_RUNTIME_DIR=$WORK/$1 memprofctl "${@:2}"
}

url_of() {
	grep -o 'https://[0-9.:]*' "$1.log"
}

has_nothing_waiting() {
	! on "$1" status --json | grep -E '"(waiting_batches|waiting_rows|pending_addresses)": [1-9]'
}

show() {
	printf '\n$ memprofctl %s --server %s\n' "$*" "$MEMPROFD_SERVER"
	memprofctl "$@"
}

start_shards() {
	local password ports shard shards=

	password=$(openssl rand -hex 16)
	echo "default:$password" >login
	read -ra ports < <(python3 -c 'import socket
print(*[each.getsockname()[1] for each in [socket.create_server(("127.0.0.1", 0)) for _ in range(4)]])')
	for shard in 2 3; do
		shards+="<shard><replica><host>127.0.0.1</host><port>${ports[shard]}</port>"
		shards+="<password>$password</password></replica></shard>"
	done
	for shard in 0 1; do
		mkdir "shard-$shard"
		sed "s|@directory@|$WORK/shard-$shard|; s|@password@|$password|; s|@http_port@|${ports[shard]}|
			s|@tcp_port@|${ports[shard + 2]}|; s|@shards@|$shards|" \
			"$TESTS/clickhouse/shard.xml" >"shard-$shard/config.xml"
		"$TESTS/../build/servers/usr/sbin/clickhouse-server" --config-file="$WORK/shard-$shard/config.xml" >"shard-$shard.log" 2>&1 &
		STARTED+=($!)
	done
	COLLECTING+=(--clickhouse "http://127.0.0.1:${ports[0]},http://127.0.0.1:${ports[1]}"
		--clickhouse-credentials-file login --clickhouse-interval 200ms)
}

openssl rand -hex 32 >write-token
openssl rand -hex 32 >read-token
openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=collector \
	-addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem 2>/dev/null
COLLECTING=(--listen 127.0.0.1:0 --tls-cert-file cert.pem --tls-key-file key.pem
	--write-token-file write-token --read-token-file read-token)
COLLECTORS=(collector-1)
if [[ ${2:-} == --clickhouse ]]; then
	start_shards
	COLLECTORS+=(collector-2)
fi
for name in "${COLLECTORS[@]}"; do
	start_daemon "$name" "${COLLECTING[@]}"
	echo "$name listens on $(url_of "$name")"
done
[[ ${2:-} != --clickhouse ]] || wait_for on collector-1 cluster create --name profiles

for number in 1 2 3; do
	start_daemon "host-$number" --upstream "$(url_of "${COLLECTORS[number % ${#COLLECTORS[@]}]}")" \
		--upstream-token-file write-token --upstream-ca-file cert.pem --forward-interval 200ms
	echo "host-$number runs sqlite3 and python3"
	sed "s/300000/${number}00000/" "$TESTS/programs/workload.sql" |
		on "host-$number" run --service db -- sqlite3 :memory: >/dev/null
	on "host-$number" run --service reports -- /usr/bin/python3 -c \
		"import json; json.loads(json.dumps([{'text': 'x' * n} for n in range(${number}000)]))"
done
for name in host-{1,2,3} "${COLLECTORS[@]}"; do
	wait_for has_nothing_waiting "$name"
done

MEMPROFD_SERVER=$(url_of collector-1)
export MEMPROFD_SERVER MEMPROFD_TOKEN_FILE=read-token MEMPROFD_CA_FILE=cert.pem
show hosts
show query --group host
show query --group function --limit 8
