#!/bin/bash
# Builds an empty bench from nothing with cyclometer and with divan, and compares CPU time and crates.
# It fails unless cyclometer takes at most half of divan's time and at most 10 crates.
set -euo pipefail
crates=$(realpath "$(dirname "$0")/../crates")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
unset CARGO_TARGET_DIR RUSTC_WRAPPER

# measure NAME DEPENDENCY MAIN: prints CPU seconds and the number of crates, without the bench's own.
measure() {
    mkdir -p "$work/$1/benches"
    cd "$work/$1"
    printf '[package]\nname = "empty"\nedition = "2024"\n[[bench]]\nname = "empty"\nharness = false\n' >Cargo.toml
    printf '[dev-dependencies]\n%s\n' "$2" >>Cargo.toml
    echo "$3" >benches/empty.rs
    rm -rf target
    cargo fetch --quiet
    local TIMEFORMAT='%U %S'
    { time cargo bench --no-run --offline 2>log; } 2>seconds || { cat log >&2; exit 2; }
    awk -v crates="$(grep -c Compiling log)" '{ print $1 + $2, crates - 1 }' seconds
}

# A shared machine's speed drifts, so the two take turns and each keeps its best.
for _ in 1 2 3; do
    measure cyclometer "cyclometer-bench.path = '$crates/cyclometer-bench'" \
        'fn main() -> std::process::ExitCode { cyclometer_bench::Suite::from_args().run() }' >>"$work/ours"
    measure divan 'divan = "0.1"' 'fn main() { divan::main() }' >>"$work/theirs"
done
best() { sort -n "$work/$1" | sed -n 1p; }
echo "$(best ours) $(best theirs)" | awk '{
    printf "cyclometer: %.1f CPU seconds, %d crates (at most 10)\n", $1, $2
    printf "divan:      %.1f CPU seconds, %d crates\n", $3, $4
    printf "ratio:      %.2f (at most 0.5)\n", $1 / $3
    exit !($1 <= $3 / 2 && $2 <= 10)
}'
