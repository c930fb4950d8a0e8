#!/bin/sh
# Runs a command with a disk of 1 GiB at CHAOS_DISK, which only it sees.
set -eu
CHAOS_DISK=$(mktemp -d)
export CHAOS_DISK
trap 'rmdir "$CHAOS_DISK"' EXIT
bwrap --die-with-parent --dev-bind / / --size 1073741824 --tmpfs "$CHAOS_DISK" "$@"
