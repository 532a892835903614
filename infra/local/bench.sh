#!/usr/bin/env bash
# Runs the benchmarks on the release build. Arguments pick sections.
source "$(dirname "$0")/common.sh"
cd "$root"

# Each section gets fresh emulators, since the stacks and tables that one leaves behind slow the next.
(($# > 0)) || set -- screens cost functions commands routes lines lists
if (($# > 1)); then
  for section; do infra/local/bench.sh "$section"; done
  exit
fi

need_rust
[[ -d /proc/self/task ]] || die "The benchmarks read CPU time and memory from /proc, so they need Linux."
infra/tools.sh stack bench node-peers dynoxide-release
say "Building nixie and the benchmarks for release"
build_programs --release --bench speed
if [[ $1 == functions ]]; then
  say "Building the functions as they are deployed"
  cargo build --package nixie-functions --profile dist
fi
start_private_stack bench release

port=$("$python" infra/local/port.py auto)
export NIXIE_BENCH_DYNOXIDE=http://127.0.0.1:$port
start_server "$NIXIE_LOCAL_DIR/dynoxide" "$tools/dynoxide-release/bin/dynoxide" --host 127.0.0.1 --port "$port"
await_server "$NIXIE_LOCAL_DIR/dynoxide" answers "$NIXIE_BENCH_DYNOXIDE"
cargo bench --quiet --workspace --bench speed -- "$1"
