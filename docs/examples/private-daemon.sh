# shellcheck shell=bash
# For scripts: `. private-daemon.sh BUILD` starts an emberqd in a folder of its own, $scratch. When
# the script exits, that daemon, the jobs from `start` and the folder are gone.
# $examples is the folder of the example programs.

build=$(cd "$1" && pwd)
# shellcheck disable=SC2034
examples=${EMBERQ_EXAMPLES:-$build/examples}
scratch=$(mktemp -d /dev/shm/emberq-private-XXXXXX)
export PATH=$build/bin:$PATH EMBERQ_DIR=$scratch/run LC_ALL=C
jobs_started=()

fail() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

# Runs a command in the background, with the caller's stdin.
start() {
    "$@" <&0 &
    jobs_started+=($!)
}

# Waits for those commands, and fails if one does.
finish() {
    local job

    for job in "${jobs_started[@]}"; do
        wait "$job" || fail "a command ended with status $?"
    done
    jobs_started=()
}

clean_up() {
    local running

    running=$(jobs -pr)
    # shellcheck disable=SC2086
    [ -z "$running" ] || kill $running 2>/dev/null || true
    wait
    rm -rf "$scratch"
}

trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

emberqd --quiet &
until [ -s "$EMBERQ_DIR/pid" ]; do
    kill -0 $! 2>/dev/null || fail "emberqd did not start"
    sleep 0.01
done
