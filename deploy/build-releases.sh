#!/bin/sh
# Builds each release of test/releases/list.txt into .tools/releases/<commit>, once, with its own packages and script.
set -eu
cd "$(dirname "$0")/.."

for commit in $(sed 's/#.*//' test/releases/list.txt); do
  folder=.tools/releases/$commit
  [ ! -f "$folder/.built" ] || continue
  if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "setup: The full tests build release $commit from git history, and this copy lacks that commit." \
      "Use a full clone; in a shallow one, run: git fetch --unshallow" >&2
    exit 2
  fi
  echo "setup: building release $commit into .tools" >&2
  rm -rf "$folder"
  mkdir -p "$folder"
  git archive "$commit" | tar -x -C "$folder"
  (cd "$folder" && npm ci --ignore-scripts --include=dev --no-audit --no-fund --loglevel=error && node deploy/build.mjs) >&2
  touch "$folder/.built"
done
