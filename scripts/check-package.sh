#!/usr/bin/env bash
# Checks that the last commit installs the way users install it: from the output of `cargo package`, from a git URL, as
# a wheel and from the release archive. Each command must merge the bundled example outside the checkout.
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# All installs share their compiled dependencies, with each other and with `cargo build --release`.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$project/target}

# merge_with NAME: the command in NAME/bin, with no Rust toolchain in reach.
merge_with() {
    local tool=(env -i "$work/$1/bin/profweld")
    "${tool[@]}" merge "$work/crate/tests/fixtures/example/profiles" -o "$work/$1.profdata"
    "${tool[@]}" show --function=main "$work/$1.profdata" | grep 'Function count: 3$'
    echo "ok: installed from $1"
}

cd "$project"
cargo package --locked --no-verify
version=$(cargo pkgid | sed 's/.*[#@]//')
python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$work/dist" .
archive=$(scripts/release.sh "$work/dist")

cd "$work"
mkdir crate archive
tar -xzf "$CARGO_TARGET_DIR/package/profweld-$version.crate" -C crate --strip-components=1

python3 -m venv wheel
wheel/bin/pip install --quiet --disable-pip-version-check --no-index dist/*.whl
ls wheel/lib/*/site-packages/profweld-*.dist-info/licenses/LICENSE-{APACHE,MIT} >/dev/null
merge_with wheel

tar -xzf "$archive" -C archive --strip-components=1
test -s archive/share/man/man1/profweld.1 -a -s archive/completions/_profweld
merge_with archive

cargo install --locked --root package --path crate
merge_with package

cargo install --locked --root git --git "file://$project" --rev "$(git -C "$project" rev-parse HEAD)" profweld
merge_with git
