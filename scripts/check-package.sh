#!/usr/bin/env bash
# Checks that the last commit installs the way users install it: from the output of `cargo package`, and from a git URL.
# Each binary must merge the bundled example outside the checkout.
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Both installs share their compiled dependencies, with each other and with `cargo build --release`.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$project/target}

# install_and_merge NAME CARGO-INSTALL-ARGUMENT...
install_and_merge() {
    local root=$work/$1
    cargo install --locked --root "$root" "${@:2}"
    "$root/bin/profweld" merge -sparse "$work/crate/tests/fixtures/example/profiles" -o "$root/example.profdata"
    "$root/bin/profweld" show --function=main "$root/example.profdata" | grep 'Function count: 3$'
    echo "ok: installed from $1"
}

cd "$project"
grep '^rust-version = ' Cargo.toml
cargo check --locked --no-default-features
RUSTDOCFLAGS='-D warnings' cargo doc --locked --no-deps
cargo package --locked --no-verify
version=$(cargo pkgid | sed 's/.*[#@]//')

cd "$work"
mkdir crate
tar -xzf "$CARGO_TARGET_DIR/package/profweld-$version.crate" -C crate --strip-components=1
install_and_merge package --path crate
install_and_merge git --git "file://$project" --rev "$(git -C "$project" rev-parse HEAD)" profweld
