#!/bin/sh
# What `npm start` runs after set-up: the real thing if there is a config, and otherwise the demo.
command=demo
if [ -n "${NIGHTKEEP_CONFIG:-}" ] || [ -f nightkeep.toml ]; then command=up; fi
case " $* " in *" --config"[\ =]*) command=up ;; esac
exec node "$(dirname "$0")/../dist/services/cli/main.js" $command "$@"
