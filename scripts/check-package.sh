#!/usr/bin/env bash
# Checks that the project installs the way users install it: from the release archive, which is unpacked in the folder
# $1, from the output of `cargo package`, and as a wheel. Each command must merge the bundled example outside the checkout.
# The last two are about which files are packed, so they are built without optimisation.
set -euo pipefail

archive=$(realpath "$1")
project=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# The installs share their compiled dependencies with `cargo build`.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$project/target}

# merge_with FOLDER: the command in FOLDER/bin, with no Rust toolchain in reach.
merge_with() {
    local tool=(env -i "$(realpath "$1")/bin/profweld")
    "${tool[@]}" merge "$work/crate/tests/fixtures/example/profiles" -o "$work/merged.profdata"
    "${tool[@]}" show --function=main "$work/merged.profdata" | grep 'Function count: 3$'
    echo "ok: installed in $1"
}

cd "$project"
cargo package --locked --no-verify --allow-dirty
version=$(cargo pkgid | sed 's/.*[#@]//')
python3 -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$work/dist" \
    --config-settings=build-args='--profile dev' .

cd "$work"
mkdir crate
tar -xzf "$CARGO_TARGET_DIR/package/profweld-$version.crate" -C crate --strip-components=1

test -s "$archive/share/man/man1/profweld.1" -a -s "$archive/completions/_profweld"
merge_with "$archive"

python3 -m venv wheel
wheel/bin/pip install --quiet --disable-pip-version-check --no-index dist/*.whl
ls wheel/lib/*/site-packages/profweld-*.dist-info/licenses/LICENSE-{APACHE,MIT} >/dev/null
merge_with wheel

cargo install --locked --debug --root package --path crate
merge_with package
