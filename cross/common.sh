# Shared by the scripts in this folder.

triple=aarch64-unknown-linux-gnu
cache="${XDG_CACHE_HOME:-$HOME/.cache}/jhalak-cross"
mkdir -p "$cache"

fail() {
    echo "error: $*" >&2
    exit 1
}
