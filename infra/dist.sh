#!/usr/bin/env bash
# Writes dist/nixie-VERSION-TARGET.tar.gz for this machine.
source "$(dirname "$0")/common.sh"
cd "$root"

need_rust
cargo build --locked --workspace --release --bin nixie
nixie=$target/release/nixie
version=$("$nixie" --version)
name=nixie-${version##* }-$(rustc --print host-tuple)
folder=dist/$name

rm -rf "$folder"
mkdir -p "$folder/completions" "$folder/man"
cp "$nixie" LICENSE README.md "$folder"
"$nixie" completions bash >"$folder/completions/nixie.bash"
"$nixie" completions fish >"$folder/completions/nixie.fish"
"$nixie" completions zsh >"$folder/completions/_nixie"
"$nixie" man >"$folder/man/nixie.1"
tar -czf "$folder.tar.gz" -C dist "$name"
rm -rf "$folder"
say "Wrote $folder.tar.gz"
