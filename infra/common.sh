# shellcheck shell=bash
# What every script here shares. They keep to Bash 3.2, which is what macOS has.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/.local/tools
target=${CARGO_TARGET_DIR:-$root/target}
export root tools target

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s\n' "$*" >&2
  exit 1
}

# need PROGRAM ADVICE
need() { command -v "$1" >/dev/null || die "nixie needs $1, which is not on your PATH: $2."; }

need_rust() {
  need cargo "install Rust from https://rustup.rs"
  need "${CC:-cc}" "install a C compiler such as gcc or clang"
}

# The corpus tests are behind a feature, so that without the corpus they are absent rather than passing.
# Every build for a test run goes through here, because a change of features means a rebuild.
cargo_for_tests() {
  local command=$1
  shift
  cargo "$command" --workspace ${NIXIE_CORPUS:+--features nixie-document/corpus,nixie-tests/corpus} "$@"
}

# build_programs CARGO_OPTION...: with --workspace, so that the dependencies are the ones that the tests use.
build_programs() { cargo build --workspace --bin={send,capture,resend,nixie,nixie-sample} "$@"; }
