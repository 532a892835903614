#!/usr/bin/env bash
# Leaves an empty stack on the release build running in the background.
source "$(dirname "$0")/common.sh"
cd "$root"
export NIXIE_LOCAL_DIR=$root/.local NIXIE_LOCAL_BIN=$target/release

need_rust
refuse_if_running "$NIXIE_LOCAL_DIR"
"$root/infra/tools.sh" stack
# Before the build, so that nobody waits minutes to hear that the port is busy.
"$python" infra/local/port.py "${NIXIE_LOCAL_PORT:-4566}" >/dev/null
say "Building nixie for release (several minutes the first time)"
build_programs --release
for function in send capture resend; do
  mkdir -p "target/lambda/$function"
  cp -f "$NIXIE_LOCAL_BIN/$function" "target/lambda/$function/bootstrap"
done
infra/local/stack.sh up
say "Ready: run 'source .local/env', then 'nixie'. Function logs are in .local/logs, and 'make down' stops it all."
