#!/usr/bin/env bash
# Runs the shared scenarios without Docker: LocalStack for SQS, S3 and Secrets Manager, dynoxide for the table.
source "$(dirname "$0")/common.sh"
cd "$root"
scenarios=stack::shared

# LocalStack listens on every interface whatever it is told, so it gets a network that has only loopback.
if [[ ${1:-} != --isolated ]]; then
  need_rust
  need curl "install it with your package manager"
  need unshare "this target runs only on Linux, with util-linux"
  need ip "install iproute2 with your package manager"
  isolate=(unshare --map-root-user --net)
  "${isolate[@]}" true || die "This target needs a network namespace: allow unprivileged user namespaces."
  infra/tools.sh stack localstack dynoxide
  say "Building nixie and its tests"
  cargo_for_tests build --bins --tests
  exec "${isolate[@]}" "$root/infra/local/test-localstack.sh" --isolated
fi

ip link set lo up
state=$root/.local/localstack
rm -rf "$state"
mkdir -p "$state"
use_emulator 4670
export AWS_ENDPOINT_URL_DYNAMODB=http://127.0.0.1:4671 NIXIE_TEST_POLLER=1 CARGO_NET_OFFLINE=true

say "Starting LocalStack and dynoxide"
# shellcheck disable=SC2016 # Expanded on exit.
on_exit 'stop_server "$state/localstack"; stop_server "$state/dynoxide"'
start_server "$state/dynoxide" "$tools/dynoxide/bin/dynoxide" --host 127.0.0.1 --port 4671
start_server "$state/localstack" env OVERRIDE_IN_DOCKER=0 FILESYSTEM_ROOT="$state/fs" XDG_CACHE_HOME="$state/cache" \
  GATEWAY_LISTEN=127.0.0.1:4670 LOCALSTACK_HOST=localhost:4670 DISABLE_EVENTS=1 SKIP_SSL_CERT_DOWNLOAD=1 \
  DNS_ADDRESS=0 SQS_ENDPOINT_STRATEGY=path "$tools/localstack/bin/python" -m localstack.runtime.main
await_server "$state/dynoxide" answers "$AWS_ENDPOINT_URL_DYNAMODB"
await_server "$state/localstack" answers "$AWS_ENDPOINT_URL/_localstack/health"
"$python" infra/local/provision.py >"$state/env"
# shellcheck source=/dev/null
source "$state/env"

# A filter that matches nothing would pass.
listed=$(cargo_for_tests test --test it "$scenarios" -- --list)
[[ $listed == *": test"* ]] || die "No test matches $scenarios."
cargo_for_tests test --test it "$scenarios"
