#!/usr/bin/env bash
# Builds a release archive for this machine in the folder $1 (target/dist): the stripped command, its manual page,
# completions, the manual and the licences. On Windows, run it in Git Bash.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p "${1:-target/dist}"
dist=$(cd "${1:-target/dist}" && pwd)

target=$(rustc -vV | sed -n 's/^host: //p')
name=profweld-$(cargo pkgid | sed 's/.*[#@]//')-$target
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}
# With the C library linked in, it runs on any Linux and needs no Visual C++ runtime. macOS does not allow that.
static=()
[[ $target == *-apple-* ]] || static=(-C target-feature=+crt-static)
cargo rustc --locked --release --bin profweld -- -C strip=symbols ${static[@]+"${static[@]}"}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/$name
mkdir -p "$root"/{bin,share/man/man1,completions}
suffix=
[[ $target != *-windows-* ]] || suffix=.exe
cp "$CARGO_TARGET_DIR/release/profweld$suffix" "$root/bin"
cp -R README.md CHANGELOG.md CONTRIBUTING.md LICENSE-APACHE LICENSE-MIT docs "$root"
"$root/bin/profweld" man >"$root/share/man/man1/profweld.1"
for pair in bash:profweld.bash zsh:_profweld fish:profweld.fish powershell:_profweld.ps1; do
    "$root/bin/profweld" completions "${pair%:*}" >"$root/completions/${pair#*:}"
done
tar -C "$work" -czf "$dist/$name.tar.gz" "$name"
echo "$dist/$name.tar.gz"
