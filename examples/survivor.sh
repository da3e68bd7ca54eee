#!/bin/sh
# Kills survivor.c, takes one host's storage away, and starts it again. Each rank plays a host, with a
# name and a directory of its own.
#
#   ./survivor.sh ./survivor mpirun -n 4
set -eu
program=$(realpath "$1")
shift
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT

cat >on-host <<'END'
host=host${PMI_RANK:-$OMPI_COMM_WORLD_RANK}
export LAGGARD_STATE_LOCAL="$host"
exec unshare --uts sh -c 'hostname "$0" && exec "$@"' "$host" "$@"
END
# Only root may name a host, so the job runs as root of a namespace of its own.
set -- unshare --map-root-user "$@"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export LAGGARD_STATE_MTBF=1s

"$@" sh on-host "$program" >undisturbed
rm -r host*
"$@" sh on-host "$program" 300 >/dev/null 2>&1 || echo "killed at step 300"
rm -r host2 && echo "lost host2"
"$@" sh on-host "$program" | tee restarted
[ "$(tail -n 1 restarted)" = "$(tail -n 1 undisturbed)" ] && echo "the same answer"
