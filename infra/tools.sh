#!/usr/bin/env bash
# Installs pinned tools under .local/tools/NAME/bin, unless they are there already.
# Usage: tools.sh NAME...    where NAME is a file in requirements/, or one of the cases below
source "$(dirname "$0")/common.sh"

uv_version=0.14.0
uv=$tools/uv/bin/uv
peers=$root/tests/bench/peers
export UV_CACHE_DIR=$tools/cache UV_PYTHON_INSTALL_DIR=$tools/python

# once NAME PINS COMMAND...: the path is part of the stamp, because a virtual environment cannot be moved.
once() {
  local folder=$tools/$1 stamp="$tools $2"
  shift 2
  [[ -f $folder/stamp && $(<"$folder/stamp") == "$stamp" ]] && return
  say "Installing ${folder#"$root"/} (first run only)"
  rm -rf "$folder"
  mkdir -p "$tools"
  "$@" "$folder"
  printf '%s' "$stamp" >"$folder/stamp"
}

install_uv() {
  if python3 -c 'import ensurepip, sys, venv; sys.exit(sys.version_info < (3, 8))' 2>/dev/null; then
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check "uv==$uv_version"
  else
    need curl "install it with your package manager"
    curl --proto '=https' -fsSL "https://astral.sh/uv/$uv_version/install.sh" | UV_UNMANAGED_INSTALL=$1/bin sh ||
      die "Could not download uv: check your connection, or install Python 3.11 with its venv module."
  fi
}

# uv takes a matching Python from PATH, and downloads one only if there is none.
install_packages() {
  local requirements=$1 python=$2 folder=$3 prefix
  # pyenv's shims hide every version but the selected one.
  if prefix=$(pyenv prefix 3.13 2>/dev/null); then PATH=$PATH:$prefix/bin; fi
  "$uv" venv --quiet --no-project --python "$python" "$folder"
  "$uv" pip install --quiet --compile-bytecode --python "$folder" --requirements "$requirements"
}

install_dynoxide() {
  need_rust
  nice cargo install "dynoxide-rs@$1" --locked --profile "$2" --config profile.dev.debug=false \
    --no-default-features --features native-sqlite,http-server,cli --target-dir "$3/build" --root "$3"
  rm -rf "$3/build"
}

# Bundled and minified, as a careful team would ship it.
install_node_peers() {
  need npm "install Node.js 20 or later"
  mkdir -p "$1"
  cp "$peers"/{package.json,*.ts} "$1"
  (cd "$1" && npm install --loglevel=error --no-audit --no-fund --no-package-lock && npm run --silent build)
}

install_linters() { micromamba create --quiet --yes --channel conda-forge "$1" "$2" --prefix "$3"; }

install_caddy() { micromamba create --quiet --yes --channel conda-forge "caddy=$1" --prefix "$2"; }

for name; do
  case $name in
    dynoxide) once dynoxide 3.2.0 install_dynoxide 3.2.0 dev ;;
    dynoxide-release) once dynoxide-release 3.2.0 install_dynoxide 3.2.0 release ;;
    node-peers) once node-peers "$(cat "$peers"/{package.json,*.ts} | cksum)" install_node_peers ;;
    linters)
      if command -v micromamba >/dev/null; then
        pins=(cargo-deny=0.19.0 shellcheck=0.11.0)
        once linters "${pins[*]}" install_linters "${pins[@]}"
      else
        need cargo-deny "run 'cargo install --locked cargo-deny', or install micromamba"
        need shellcheck "install it with your package manager, or install micromamba"
      fi
      ;;
    caddy)
      if command -v micromamba >/dev/null; then
        once caddy 2.11.2 install_caddy 2.11.2
      else
        need caddy "install it with your package manager, or install micromamba"
      fi
      ;;
    *)
      requirements=$root/infra/requirements/$name.txt
      [[ -f $requirements ]] || die "There is no tool called $name."
      python='>=3.11,<3.14'
      if [[ $name == localstack ]]; then python=3.13; fi
      # spyne cannot be imported on anything later.
      if [[ $name == partners ]]; then python=3.11; fi
      once uv "$uv_version" install_uv
      once "$name" "$(cksum <"$requirements")" install_packages "$requirements" "$python"
      ;;
  esac
done
