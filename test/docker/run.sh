#!/bin/sh
# Follows the manual on this host's Docker. With no engine here, or with --emulate, it makes a guest that has one.
set -eu
cd "$(dirname "$0")/../.."
[ -x .tools/bin/nats ] || CGO_ENABLED=0 GOBIN=$PWD/.tools/bin go install github.com/nats-io/natscli/nats@v0.2.4
if [ $# = 0 ] && docker info >/dev/null 2>&1; then
  PATH=$PWD/.tools/bin:$PATH exec node test/docker/manual.mjs
fi
exec sh test/docker/guest.sh "$@"
