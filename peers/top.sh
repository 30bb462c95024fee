#!/bin/bash
# The share of a CPU that `cyclometer top` takes to watch a busy process in a terminal. It fails above 1%.
set -euo pipefail
cd "$(dirname "$0")/.."
cargo build --quiet --locked --release --package cyclometer-cli
cyclometer=$(realpath "${CARGO_TARGET_DIR:-target}/release/cyclometer")
work=$(mktemp -d)
terminal() { tmux -S "$work/socket" "$@"; }

sh -c 'while :; do :; done' &
busy=$!
trap 'kill "$busy"; terminal kill-server; rm -r "$work"' EXIT

status=0
for options in --no-functions --functions; do
    top=$(terminal new-session -d -x 120 -y 40 -P -F '#{pane_pid}' "exec '$cyclometer' top -p $busy $options")
    sleep 2
    "$cyclometer" stat -p "$top" --timeout 20000 -e task-clock,wall-time --csv - |
        awk -F, -v options="$options" '{ value[$3] = $1 } END {
            share = 100 * value["task-clock"] / value["wall-time"]
            printf "top %s: %.2f%% of a CPU (at most 1%%)\n", options, share
            exit !(share > 0 && share <= 1)
        }' || status=1
    terminal set-option -s exit-empty off
    kill "$top"
done
exit "$status"
