#!/bin/sh
# prepare.sh TOKEN_FOLDER: runs before everything else. Makes NATS's token once, and says what to do next.
set -eu
umask 077
cd "$1"
if [ ! -s nats-token ]; then
  node -p 'crypto.randomBytes(24).toString("hex")' >nats-token.new
  sync nats-token.new
  mv nats-token.new nats-token
fi
echo "authorization { token: \"$(cat nats-token)\", timeout: 30 }" >nats-auth.conf

if [ -f "$NIGHTKEEP_CONFIG" ]; then
  echo "Dashboard:  http://127.0.0.1:$NIGHTKEEP_CONSOLE_PORT"
  cat <<'TEXT'
Its token:  NIGHTKEEP_TOKEN in .env, or else `docker compose exec console cat /data/dashboard-token`
Health:     docker compose exec console nightkeep status
TEXT
else
  cat <<'TEXT'
There is no nightkeep.toml yet, so the services start and wait. Write one with:

  docker compose run --rm init https://example.com/you/repo.git
  docker compose up -d --force-recreate

Keys go in .env. To write a config of your own, first remove the empty folder that Docker
made: `rmdir nightkeep.toml`. See docs/operations.md.
TEXT
fi
