#!/usr/bin/env bash
# Fuzzes each parser, and then tries the stated limits, all under a memory cap. Needs cargo-fuzz and a C++ compiler.
# Usage: run.sh [SECONDS_EACH]
set -euo pipefail
cd "$(dirname "$0")"

cap=(-rss_limit_mb=512 -malloc_limit_mb=512 -timeout=10 -print_final_stats=1)
cp ../Cargo.lock .
cargo fuzz build --sanitizer none --debug-assertions --codegen-units 16
built=target/$(rustc --print host-tuple)/release

for target in paths edits layout queries config formats; do
  seeds=seeds/$target
  [[ $target == formats ]] && seeds=../tests/it/formats/v1
  mkdir -p "corpus/$target" artifacts
  echo "== $target"
  "$built/$target" "${cap[@]}" -max_total_time="${1:-60}" -max_len=4096 -verbosity=0 -artifact_prefix="artifacts/$target-" \
    "corpus/$target" "$seeds"
done

# Each shape at its limit, just past it, and far past it.
mkdir -p corpus/limits
while read -r shape sizes; do
  for size in $sizes; do echo "$shape $size" >"corpus/limits/$shape-$size"; done
done <seeds/limits.txt
echo "== limits"
"$built/limits" "${cap[@]}" corpus/limits/*
