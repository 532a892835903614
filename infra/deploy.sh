#!/usr/bin/env bash
# Builds the functions, deploys the template and applies the config, wherever the AWS settings point.
# docs/deployment.md describes the settings.
source "$(dirname "$0")/common.sh"
cd "$root"
stack=${NIXIE_STACK:-nixie} config=${CONFIG:-nixie.toml} architecture=${ARCH:-arm64}

case $architecture in
  arm64) triple=aarch64-unknown-linux-gnu ;;
  x86_64) triple=x86_64-unknown-linux-gnu ;;
  *) die "ARCH must be arm64 or x86_64, not '$architecture'." ;;
esac
[[ -f $config ]] || die "There is no $config: write one with 'nixie config init', or set CONFIG to yours."
need_rust
[[ -d $(rustc --print target-libdir --target "$triple") ]] ||
  die "Rust cannot build for $architecture yet: run 'rustup target add $triple'."
infra/tools.sh deploy
export PATH=$tools/deploy/bin:$PATH SAM_CLI_TELEMETRY=0

say "Building nixie, and checking $config"
cargo build --workspace --bin nixie
"$target/debug/nixie" config check "$config"

say "Building the functions for $architecture"
# cargo-lambda's own optimizations include panic=abort, under which one message's panic would fail its batch.
cargo lambda build --locked --package nixie-functions --profile dist --disable-optimizations --target "$triple" \
  --output-format zip --lambda-dir "$root/target/lambda"

say "Deploying the stack $stack"
read -ra parameters <<<"Architecture=$architecture ${PARAMETERS:-}"
sam deploy --template-file infra/template.yaml --stack-name "$stack" --resolve-s3 --s3-prefix "$stack" \
  --capabilities CAPABILITY_IAM --no-fail-on-empty-changeset --parameter-overrides "${parameters[@]}"
NIXIE_STACK=$stack "$target/debug/nixie" config apply "$config"
