#!/usr/bin/env bash
# Runs cargo for Windows, on Linux. With no arguments, it makes a debug build.
#
#   packaging/windows/build.sh [CARGO COMMAND AND ARGUMENTS]
#
# Needs Debian's gcc-mingw-w64-x86-64-win32 and nasm, and either rustup or micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."

target=x86_64-pc-windows-gnu

# conda-forge has the standard library's source, but no build of it for this target.
build_standard_library() {
    local work=$1 lib=$1/lib/rustlib/$target/lib source=$1/source/lib/rustlib/src/rust/library
    micromamba create --yes --quiet --no-deps -p "$work/source" -c conda-forge "rust-src=$version"
    mkdir -p "$work/empty/src" "$lib"
    touch "$work/empty/src/lib.rs"
    printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n' >"$work/empty/Cargo.toml"
    # Cargo has no other way to find the source outside the toolchain's own folder.
    RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$source CARGO_PROFILE_DEV_DEBUG=false \
        cargo build -Zbuild-std=std,panic_unwind --target $target \
        --manifest-path "$work/empty/Cargo.toml" --target-dir "$work/empty/target"
    cp "$work/empty/target/$target"/debug/deps/*.rlib "$work/empty/target/$target"/debug/deps/*.rmeta "$lib"
    for object in rsbegin rsend; do
        RUSTC_BOOTSTRAP=1 rustc --target $target --emit=obj -o "$lib/$object.o" \
            "$source/rtstartup/$object.rs"
    done
}

version=$(rustc --version | cut -d' ' -f2)
sysroot=$PWD/target/windows-std-$version
# The last file that build_standard_library makes.
built=$sysroot/lib/rustlib/$target/lib/rsend.o
if [[ -f $built ]] || ! rustup target add $target; then
    [[ -f $built ]] || build_standard_library "$sysroot"
    export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS=--sysroot=$sysroot
fi
exec cargo "${1:-build}" --locked --target $target "${@:2}"
