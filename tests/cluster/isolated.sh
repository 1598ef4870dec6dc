#!/bin/sh
# Runs a command in a network that has only loopback, so that the services it starts can reach nothing else.
# SLURM's daemons need root.
set -eu
exec unshare --net sh -euc '
    ip link set lo up
    ip addr add 127.0.0.2/8 dev lo  # SLURM resolves no address while 127.0.0.1 is the only one.
    exec "$@"' sh "$@"
