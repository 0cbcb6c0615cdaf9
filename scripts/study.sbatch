#!/bin/sh
#SBATCH --requeue
#SBATCH --open-mode=append
#
# Submits a study as an array of shards, and after it one job that gathers them. Run it directly,
# in a folder that every node sees:
#
#   study.sbatch SHARDS [SBATCH OPTIONS] -- COMMAND [FLAGS]
#
# A job that is requeued goes on from the run store. The last job computes whatever is missing, so
# it follows the shards however they ended.
set -eu

if [ "${1:-}" = --in-job ]; then
    shift
    exec "$@"
fi

fail() {
    echo "error: $1" >&2
    exit 1
}
usage="usage: $0 SHARDS [SBATCH OPTIONS] -- COMMAND [FLAGS]"
shards=${1:-}
case $shards in '' | 0* | *[!0-9]*) fail "$usage" ;; esac
shift
case " $* " in *" -- "?*) ;; *) fail "$usage" ;; esac

# The same arguments, with this file in place of the first `--`.
program=
seen=
for argument; do
    shift
    if [ "$argument" = -- ] && [ -z "$seen" ]; then
        seen=yes
        set -- "$@" "$0" --in-job
        continue
    fi
    [ -z "$seen" ] || program=${program:-$argument}
    case $seen$argument in
    yes--shard | yes--shard=* | yes--no-shard) fail "leave out $argument: each job is given its own" ;;
    esac
    set -- "$@" "$argument"
done
command -v "$program" >/dev/null || fail "$program: no such command"

array=$(sbatch --parsable --job-name=naikan-shard --array="0-$((shards - 1))" "$@")
array=${array%%;*}
gather=$(sbatch --parsable --job-name=naikan-gather --dependency="afterany:$array" "$@" --no-shard)
echo "Shards: job $array. Results: job ${gather%%;*}."
