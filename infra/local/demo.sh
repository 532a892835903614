#!/usr/bin/env bash
# Tells the demo story through the deployed functions, and opens the TUI on it.
source "$(dirname "$0")/common.sh"
cd "$root"

need_rust
"$root/infra/tools.sh" stack
# Before the build, so that nobody waits minutes to hear that the port is busy.
"$python" infra/local/port.py "${NIXIE_LOCAL_PORT:-auto}" >/dev/null
say "Building nixie (several minutes the first time)"
build_programs --profile dev
start_private_stack demo

say "Starting the sample partner, and sending it messages"
partner=$NIXIE_LOCAL_DIR/partner story=$NIXIE_LOCAL_DIR/story
rm -rf "$story" "$partner.log"
start_server "$partner" nixie-sample serve --port 0
await_server "$partner" grep -q '^http://' "$partner.log"
nixie-sample write "$story" --url "$(<"$partner.log")"
nixie config apply "$story/nixie.toml"

has_records() { [[ -n $(nixie list --json --limit 1 "$1") ]]; }
send() { nixie send --type "$1" --ids-from-names "$story/messages/$1"/* >/dev/null; }
send ShipmentRequested
send LabResultReported
await_server "$partner" has_records status:422
# Last, so that the list opens on them.
for group in "$story"/messages/ConsultationCompleted/*; do
  nixie send --type ConsultationCompleted --group "${group##*/}" --ids-from-names "$group"/* >/dev/null
done
await_server "$partner" has_records status:409

nixie
