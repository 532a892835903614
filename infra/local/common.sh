# shellcheck shell=bash
# What the local scripts share: settings that cannot reach AWS, and background servers.
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"

# shellcheck disable=SC2034 # For the scripts that source this one.
python=$tools/stack/bin/python

# aws_settings PORT: prints the shell lines that point a process at a local emulator and nowhere else.
aws_settings() {
  echo "unset AWS_PROFILE AWS_DEFAULT_PROFILE AWS_SESSION_TOKEN AWS_SECURITY_TOKEN AWS_CREDENTIAL_EXPIRATION"
  echo "unset AWS_IGNORE_CONFIGURED_ENDPOINT_URLS AWS_USE_FIPS_ENDPOINT AWS_USE_DUALSTACK_ENDPOINT"
  echo "unset$(printf ' AWS_ENDPOINT_URL_%s' CLOUDFORMATION DYNAMODB IAM LAMBDA S3 SECRETS_MANAGER SQS STS)"
  printf 'export %s\n' "AWS_ENDPOINT_URL=http://127.0.0.1:$1" AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test \
    AWS_REGION=us-east-1 AWS_DEFAULT_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true \
    AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null
  # shellcheck disable=SC2016 # Expanded by the shell that reads these lines.
  printf 'export %s\n' 'NO_PROXY="127.0.0.1,localhost${NO_PROXY:+,$NO_PROXY}"' \
    'no_proxy="127.0.0.1,localhost${no_proxy:+,$no_proxy}"'
}

# use_emulator PORT
use_emulator() {
  unset "${!AWS_@}" AWS_PROFILE
  eval "$(aws_settings "$1")"
}

# start_server STATE_PREFIX COMMAND...: in a process group of its own, so that its children can be stopped with it.
start_server() {
  local prefix=$1
  shift
  (
    set -m
    "$@" </dev/null >"$prefix.log" 2>&1 &
    echo "$! $(birth $!)" >"$prefix.pid"
  )
}

# A process id may be reused, so the start time is kept beside it.
birth() { TZ=UTC LC_ALL=C ps -o stat=,lstart= -p "$1" | awk '$1 !~ /^Z/ { print $2, $3, $4, $5, $6 }'; }

is_running() {
  local pid born
  [[ -f $1.pid ]] && read -r pid born <"$1.pid" && [[ -n $born && $(birth "$pid") == "$born" ]]
}

# The servers keep nothing worth a graceful exit.
stop_server() {
  local pid
  if is_running "$1"; then
    read -r pid _ <"$1.pid"
    kill -KILL -- "-$pid"
    while is_running "$1"; do sleep 0.05; done
  fi
  rm -f "$1.pid"
}

# await_server STATE_PREFIX CHECK...
await_server() {
  local prefix=$1 deadline=$((SECONDS + 120))
  shift
  until "$@" >/dev/null 2>&1; do
    if ! is_running "$prefix" || ((SECONDS > deadline)); then
      die "${prefix##*/} did not start: see $prefix.log."
    fi
    sleep 0.1
  done
}

answers() { curl --silent --fail --max-time 2 "$1"; }

# on_exit COMMAND: also after a signal, and a second Ctrl-C does not cut it short.
on_exit() {
  # shellcheck disable=SC2064 # The command is meant to be fixed now.
  trap "trap '' HUP INT TERM; $1" EXIT
  trap 'exit 129' HUP
  trap 'exit 130' INT
  trap 'exit 143' TERM
}

# start_private_stack NAME [release]: a stack that lasts as long as the calling script, and its settings.
start_private_stack() {
  export NIXIE_STACK=nixie-$1 NIXIE_LOCAL_DIR=$root/.local/$1 NIXIE_LOCAL_BIN=$target/${2:-debug}
  refuse_if_running "$NIXIE_LOCAL_DIR"
  # shellcheck disable=SC2016 # Expanded on exit.
  on_exit '"$root/infra/local/stack.sh" down'
  NIXIE_LOCAL_PORT=${NIXIE_LOCAL_PORT:-auto} "$root/infra/local/stack.sh" up
  use_emulator "$(<"$NIXIE_LOCAL_DIR/port")"
  # shellcheck source=/dev/null
  source "$NIXIE_LOCAL_DIR/env"
}

refuse_if_running() {
  if is_running "$1/ministack"; then
    die "A local stack is already running: stop it with 'NIXIE_LOCAL_DIR=$1 infra/local/stack.sh down'."
  fi
}
