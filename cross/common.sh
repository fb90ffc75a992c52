# Shared by the scripts that build for ARM.

triple=aarch64-unknown-linux-gnu
cache="${XDG_CACHE_HOME:-$HOME/.cache}/jhalak-cross"
mkdir -p "$cache"

fail() {
    echo "error: $*" >&2
    exit 1
}

# Where rustup cannot supply the target, conda-forge has a compiler with one.
use_rust_for_arm() {
    has_target() { [ -d "$(rustc --print sysroot)/lib/rustlib/$triple" ]; }
    if [ -d "$cache/rust" ] || ! { has_target || rustup target add $triple >&2; }; then
        [ -x "$cache/rust/bin/cargo" ] ||
            micromamba create --quiet --yes --prefix "$cache/rust" --channel conda-forge rust=1.94.0 rust-std-$triple=1.94.0 >&2
        PATH="$cache/rust/bin:$PATH"
    fi
}
