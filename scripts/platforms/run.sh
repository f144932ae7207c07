#!/usr/bin/env bash
# Builds for other platforms on x86-64 Debian 12, with the oldest Rust that Cargo.toml allows, and tests the builds
# under emulation. The arguments are any of: install (as root), arm, windows, macos.
# The tests compare with the native command, which is $PROFWELD or else target/debug/profweld.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cd "$here/../.."

PACKAGES=(lld-22 llvm-22 qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-mingw-w64-x86-64-win32 wine wine64)
ARM=aarch64-unknown-linux-gnu
WINDOWS=x86_64-pc-windows-msvc
MACOS=aarch64-apple-darwin

RUST_VERSION=$(sed -n 's/^rust-version = "\(.*\)"/\1.0/p' Cargo.toml)
RUST=${PROFWELD_CI_TOOLS:-$HOME/.cache/profweld-ci}/rust-$RUST_VERSION
export PROFWELD=${PROFWELD:-$PWD/target/debug/profweld}
export PATH=$RUST/bin:$PATH CARGO_TARGET_DIR=$PWD/target/platforms CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0
DENY_WARNINGS=(--config 'build.rustflags=["-Dwarnings"]')

step_install() {
    if ! dpkg --status "${PACKAGES[@]}" >/dev/null 2>&1; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${PACKAGES[@]}" >/dev/null
    fi
    if [ ! -d "$RUST/lib/rustlib/$WINDOWS" ]; then
        local conda=(-y -p "$RUST" -c conda-forge --no-deps)
        micromamba create "${conda[@]}" "rust=$RUST_VERSION" libgcc libzlib \
            rust-std-{x86_64-unknown-linux-gnu,"$ARM","$MACOS"}="$RUST_VERSION" >/dev/null
        CONDA_OVERRIDE_WIN=10 micromamba install "${conda[@]}" "rust-std-$WINDOWS=$RUST_VERSION" >/dev/null
    fi
}

step_arm() {
    local built=$CARGO_TARGET_DIR/$ARM/debug qemu=(qemu-aarch64 -L /usr/aarch64-linux-gnu)
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
        cargo build --locked --target $ARM "${DENY_WARNINGS[@]}"
    "$here/smoke.sh" "${qemu[@]}" "$built/profweld"

    # A debug build does not use the NEON hash. Its module stands alone, so it is optimised and tested without the rest.
    local crate externs=()
    for crate in fastrand md5 zerocopy; do
        externs+=(--extern "$crate=$(find "$built/deps" -name "lib$crate-*.rlib" -print -quit)")
    done
    rustc --edition 2024 --test -O -A dead_code --target $ARM -C linker=aarch64-linux-gnu-gcc "${externs[@]}" \
        -L "$built/deps" -L "$CARGO_TARGET_DIR/debug/deps" src/codec/hash/mod.rs -o "$built/hash-tests"
    "${qemu[@]}" "$built/hash-tests"
}

step_windows() {
    local runtime=$CARGO_TARGET_DIR/windows-runtime program=$CARGO_TARGET_DIR/$WINDOWS/debug/profweld.exe
    "$here/windows/make-runtime.sh" "$runtime"
    CC_x86_64_pc_windows_msvc=x86_64-w64-mingw32-gcc AR_x86_64_pc_windows_msvc=llvm-lib-22 \
        CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_LINKER=$runtime/linker \
        cargo build --locked --target $WINDOWS "${DENY_WARNINGS[@]}"

    export WINEPREFIX=$CARGO_TARGET_DIR/wine WINEPATH=$runtime WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml='
    # Wine would otherwise start its server again for each command. It hangs after a stack overflow.
    local wine=(env LC_ALL=C.UTF-8 timeout 300 /usr/lib/wine/wine64)
    mkdir -p "$WINEPREFIX"
    /usr/lib/wine/wineserver --persistent
    trap '/usr/lib/wine/wineserver --kill' EXIT
    "${wine[@]}" wineboot --init >/dev/null 2>&1
    "$here/smoke.sh" "${wine[@]}" "$program"
    PROGRAM=$program HELPER=$runtime/helper.exe "$here/windows/test.sh" "${wine[@]}"
}

# There is no SDK to compile C or to link with, so the build scripts that would are left out. Those of the parsers
# cannot be, and compile for the host.
step_macos() {
    CC_aarch64_apple_darwin=cc CRATE_CC_NO_DEFAULTS=1 \
        cargo check --locked --target $MACOS --features blake3/pure "${DENY_WARNINGS[@]}" --config "$here/macos.toml"
}

for step; do
    echo "== $step (at $SECONDS s)"
    "step_$step"
done
