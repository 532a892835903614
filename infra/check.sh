#!/usr/bin/env bash
# Checks format, lints, licences and templates. Usage: check.sh [rust|licences|templates|shell|python]...
source "$(dirname "$0")/common.sh"
cd "$root"

run() {
  say "$*"
  "$@"
}

infra/tools.sh stack partners lint checkov linters
export PATH=$tools/lint/bin:$tools/linters/bin:$PATH
export RUFF_NO_CACHE=true MYPY_CACHE_DIR=$tools/cache/mypy AWS_EC2_METADATA_DISABLED=true
templates=(infra/template.yaml infra/source.yaml)
(($#)) || set -- shell python templates licences rust

for part; do
  case $part in
    rust)
      run cargo fmt --all --check
      run cargo clippy --workspace --all-targets --all-features --locked -- -D warnings
      ;;
    licences) run cargo-deny --locked check licenses bans sources ;;
    templates)
      run cfn-lint "${templates[@]}"
      run "$tools/checkov/bin/checkov" --skip-download --quiet --compact --framework cloudformation \
        --file "${templates[@]}"
      ;;
    shell) run shellcheck --external-sources --source-path=SCRIPTDIR .ci/run fuzz/*.sh infra/*.sh infra/local/*.sh ;;
    python)
      run ruff format --check --config infra/ruff.toml infra examples tests/bench tests/partners
      run ruff check --config infra/ruff.toml infra examples tests/bench tests/partners
      run mypy --config-file infra/mypy.ini --python-executable "$tools/stack/bin/python" infra/local examples tests/bench/peers
      run mypy --config-file infra/mypy.ini --python-executable "$tools/partners/bin/python" tests/partners
      ;;
    *) die "There is no check called $part." ;;
  esac
done
