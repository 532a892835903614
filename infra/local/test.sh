#!/usr/bin/env bash
# Runs every test, with a stack of their own. Arguments go to cargo test.
source "$(dirname "$0")/common.sh"
cd "$root"

need_rust
say "Building nixie and its tests"
cargo_for_tests build --bins --tests
start_private_stack test
cargo_for_tests test "$@" || die "Tests failed; the functions' logs are in .local/test/logs."
