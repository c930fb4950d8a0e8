#!/bin/sh
# init.sh PROJECT ARGUMENT...: runs `nightkeep init`, and puts its files into the host's folder PROJECT.
# It starts as root only to be two other users: the services' own, which has the git login, and the folder's owner.
set -eu
project=$1
shift
as_node() { HOME=/home/node setpriv --reuid=1000 --regid=1000 --clear-groups "$@"; }
as_owner() { setpriv --reuid="$(stat -c %u "$project")" --regid="$(stat -c %g "$project")" --clear-groups "$@"; }

if [ $# = 0 ]; then
  echo "Name the repo: docker compose run --rm init https://example.com/you/repo.git" >&2
  exit 2
fi
# An `up` with no config leaves an empty folder in its place.
as_owner rmdir "$project/nightkeep.toml" "$project/.nightkeep" 2>/dev/null || true
if as_owner test -e "$project/nightkeep.toml"; then
  echo "nightkeep.toml already exists. Edit it, or move it away." >&2
  exit 2
fi

draft=$(as_node mktemp -d)
said=$(NIGHTKEEP_CONFIG=$draft/nightkeep.toml && export NIGHTKEEP_CONFIG && as_node nightkeep init "$@")
as_node test -e "$draft/nightkeep.toml" || { printf '%s\n' "$said" && exit 0; }
as_node tar -C "$draft" -c .nightkeep nightkeep.toml | as_owner tar -C "$project" -x --no-same-owner --skip-old-files
printf '%s\n' "$said" | sed "s|$draft/||g"
