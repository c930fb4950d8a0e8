#!/bin/sh
# init.sh PROJECT init|add ARGUMENT...: runs that command, and puts its files into the host's folder PROJECT.
# It starts as root only to be two other users: the services' own, which has the git login, and the folder's owner.
set -eu
project=$1 command=$2
shift 2
as_node() { HOME=/home/node setpriv --reuid=1000 --regid=1000 --clear-groups "$@"; }
as_owner() { setpriv --reuid="$(stat -c %u "$project")" --regid="$(stat -c %g "$project")" --clear-groups "$@"; }

if [ $# = 0 ]; then
  echo "Name the repo: docker compose run --rm $command https://example.com/you/repo.git" >&2
  exit 2
fi
# An `up` with no config leaves an empty folder in its place.
as_owner rmdir "$project/nightkeep.toml" "$project/.nightkeep" 2>/dev/null || true
draft=$(as_node mktemp -d)
if [ "$command" = add ]; then
  as_owner test -e "$project/nightkeep.toml" || { echo "There is no nightkeep.toml. Run: docker compose run --rm init URL" >&2 && exit 2; }
  as_owner tar -C "$project" -ch nightkeep.toml | as_node tar -C "$draft" -x --no-same-owner
elif as_owner test -e "$project/nightkeep.toml"; then
  echo "nightkeep.toml already exists. To add a repo: docker compose run --rm add URL" >&2
  exit 2
fi

said=$(NIGHTKEEP_CONFIG=$draft/nightkeep.toml && export NIGHTKEEP_CONFIG && as_node nightkeep "$command" "$@")
as_node test -e "$draft/nightkeep.toml" || { printf '%s\n' "$said" && exit 0; }
if [ "$command" = add ]; then
  as_node cat "$draft/nightkeep.toml" | as_owner sh -c 'cp -p "$0" "$0.new" && cat >"$0.new" && mv "$0.new" "$0"' "$project/nightkeep.toml"
else
  as_node tar -C "$draft" -c .nightkeep nightkeep.toml | as_owner tar -C "$project" -x --no-same-owner --skip-old-files
fi
printf '%s\n' "$said" | sed "s|$draft/||g"
