#!/usr/bin/env bash
# Runs the real template and functions on MiniStack, with IAM enforced.
source "$(dirname "$0")/common.sh"

usage() {
  cat >&2 <<'USAGE'
Usage: stack.sh up                              start, deploy, and write STATE/env
       stack.sh down                            stop the emulator, the functions and the demo's partner
       stack.sh deploy NAME [KEY=VALUE...]      add a stack, and print its outputs as JSON
       stack.sh attach NAME QUEUE_ARN [RETURN_QUEUE_ARN]
                                                deploy source.yaml for the stack NAME

NIXIE_LOCAL_DIR        the state folder, STATE (.local); function logs are STATE/logs/STACK-FUNCTION.log
NIXIE_LOCAL_PORT       the emulator's port, or auto (4566)
NIXIE_LOCAL_BIN        the folder with send, capture, resend and nixie (target/release)
NIXIE_LOCAL_ENDPOINTS  other endpoints for the functions, as in 'SQS=http://127.0.0.1:9001 DYNAMODB=...'
NIXIE_STACK            the stack that up deploys (nixie)
USAGE
  exit 2
}

absolute() { if [[ $1 == /* ]]; then echo "$1"; else echo "$PWD/$1"; fi; }
state=$(absolute "${NIXIE_LOCAL_DIR:-$root/.local}")
parameters=(FunctionTimeout=40 QueueVisibilityTimeout=40 'ReturnQueueArns=*' 'ReturnTopicArns=*' 'ReturnFunctionArns=*'
  RequireTls=false)

deploy() { "$python" "$root/infra/local/deploy.py" stack "$state" "$1" "${parameters[@]}" "${@:2}"; }

up() {
  local stack=${NIXIE_STACK:-nixie} bin port function
  bin=$(absolute "${NIXIE_LOCAL_BIN:-$target/release}")
  need curl "install it with your package manager"
  need ps "install procps with your package manager"
  refuse_if_running "$state"
  "$root/infra/tools.sh" stack
  port=$("$python" "$root/infra/local/port.py" "${NIXIE_LOCAL_PORT:-4566}")

  rm -rf "$state/functions" "$state/logs" "$state/tmp"
  mkdir -p "$state/logs" "$state/tmp"
  for function in send capture resend; do
    [[ -x $bin/$function ]] || die "$bin/$function is not built: run 'cargo build --workspace', or use 'make up'."
    # A copy, so that a rebuild does not change a running stack.
    mkdir -p "$state/functions/$function"
    cp "$bin/$function" "$state/functions/$function/bootstrap"
  done

  say "Starting a local AWS on port $port"
  on_exit down
  use_emulator "$port"
  echo "$port" >"$state/port"
  start_server "$state/ministack" env BIND_HOST=127.0.0.1 MINISTACK_HOST=127.0.0.1 GATEWAY_PORT="$port" \
    SFTP_ENABLED=0 IOT_MTLS_ENABLED=0 LAMBDA_EXECUTOR=local AUTH=true TMPDIR="$state/tmp" \
    S3_DATA_DIR="$state/tmp/s3" "$tools/stack/bin/ministack"
  await_server "$state/ministack" answers "$AWS_ENDPOINT_URL/_ministack/health"

  say "Deploying the stack $stack"
  deploy "$stack" >"$state/outputs.json"
  {
    aws_settings "$port"
    printf 'export %s=%q\n' NIXIE_STACK "$stack" NIXIE_LOCAL_DIR "$state"
    # shellcheck disable=SC2016 # Expanded by the shell that reads this line.
    printf 'export PATH=%q:"$PATH"\n' "$bin"
  } >"$state/env"
  trap - EXIT
}

down() {
  stop_server "$state/partner"
  stop_server "$state/dynoxide"
  stop_server "$state/ministack"
  rm -rf "$state/env" "$state/port" "$state/outputs.json" "$state/functions" "$state/tmp"
}

use_running_stack() {
  is_running "$state/ministack" || die "No local stack is running in $state: start one with 'make up'."
  use_emulator "$(<"$state/port")"
}

case ${1:-}:$# in
  up:1) up ;;
  down:1) down ;;
  deploy:1) usage ;;
  deploy:*)
    use_running_stack
    deploy "${@:2}"
    ;;
  attach:3 | attach:4)
    use_running_stack
    "$python" "$root/infra/local/deploy.py" source "${@:2}"
    ;;
  *) usage ;;
esac
