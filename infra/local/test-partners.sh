#!/usr/bin/env bash
# Sends through real gateways and servers, with a stack of their own. Arguments go to pytest.
# With NIXIE_LOCAL_BIN, it tests the programs in that folder and builds nothing.
source "$(dirname "$0")/common.sh"
bin=$(if [[ -n ${NIXIE_LOCAL_BIN:-} ]]; then cd "$NIXIE_LOCAL_BIN" && pwd; else echo "$target/debug"; fi)
cd "$root"

export PATH=$tools/caddy/bin:$PATH:/usr/sbin
for pair in nginx:nginx haproxy:haproxy varnishd:varnish openssl:openssl; do
  need "${pair%:*}" "install ${pair#*:} with your package manager"
done
infra/tools.sh stack partners caddy
if [[ -z ${NIXIE_LOCAL_BIN:-} ]]; then
  need_rust
  say "Building nixie and its tests"
  cargo_for_tests build --bins --tests
fi
target=$(dirname "$bin") start_private_stack partners "$(basename "$bin")"
"$tools/partners/bin/pytest" --config-file tests/partners/pytest.ini tests/partners "$@" ||
  die "Tests failed; the functions' logs are in .local/partners/logs, and the servers' in .local/partners/cases."
