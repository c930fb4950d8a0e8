// Programs that run beside one command, on the sandbox's own loopback. They end with the sandbox, as all in it does.
import { patient } from "#shared/base/patience.js";
import type { ServiceConfig } from "#shared/config/service-schema.js";
import { shellWord } from "#shared/domain/command.js";

const FOLDER = "/tmp/.services";
const READY_WITHIN_S = Math.round(patient(60_000) / 1000);
const FAILED_EXIT = 125;
const FAILED = "nightkeep: the service ";

interface Launch {
  /** Runs in the worktree, with an empty folder of its own in `$SERVICE_DIR`. */
  command: string;
  ready?: string | undefined;
  env?: Record<string, string>;
}

const notInstalled = (name: string, debianPackage: string) =>
  `{ echo "${name} is not installed. Install ${debianPackage}; under Compose, add it to NIGHTKEEP_EXTRA_PACKAGES."; exit 1; }`;

function postgres({ port, user, database }: ServiceConfig & { kind: "postgres" }): Launch {
  const statements = [
    user !== "postgres" && `CREATE ROLE "${user}" SUPERUSER LOGIN`,
    database !== "postgres" && `CREATE DATABASE "${database}" OWNER "${user}"`,
  ].filter((statement) => statement !== false);
  const create = `printf '%s\\n' ${statements.map(shellWord).join(" ")} | postgres --single -F postgres`;
  const options = `-F -p ${port} -k /tmp -c listen_addresses=localhost -c shared_buffers=32MB -c full_page_writes=off`;
  const password = "postgres";
  return {
    // Debian and Red Hat keep the server's programs off PATH. Its own Docker image sorts text as en_US does.
    command: `set -e
      PATH=$PATH:$(ls -d /usr/lib/postgresql/*/bin /usr/pgsql-*/bin 2>/dev/null | sort -V | tail -n 1)
      initdb=$(command -v initdb) || ${notInstalled("PostgreSQL", "postgresql")}
      PATH=$(dirname "$(readlink -f "$initdb")"):$PATH
      export PGDATA=$SERVICE_DIR
      locale=$(locale -a 2>/dev/null | grep -i -m 1 '^en_US\\.utf' || echo C.UTF-8)
      initdb --username=postgres --auth=trust --encoding=UTF8 --locale="$locale" --no-sync >/dev/null
      ${statements.length > 0 ? create : ""}
      exec postgres ${options}`,
    ready: 'grep -q "^ready" "$SERVICE_DIR/postmaster.pid"',
    env: {
      DATABASE_URL: `postgresql://${user}:${password}@127.0.0.1:${port}/${database}`,
      ...{ PGHOST: "127.0.0.1", PGPORT: `${port}`, PGUSER: user, PGPASSWORD: password, PGDATABASE: database },
      ...{ POSTGRES_HOST: "127.0.0.1", POSTGRES_PORT: `${port}`, POSTGRES_USER: user },
      ...{ POSTGRES_PASSWORD: password, POSTGRES_DB: database },
    },
  };
}

function redis({ port }: ServiceConfig): Launch {
  return {
    command: `server=$(command -v redis-server || command -v valkey-server) || ${notInstalled("Redis", "redis-server")}
      exec "$server" --port ${port} --dir "$SERVICE_DIR" --save ""`,
    env: { REDIS_URL: `redis://127.0.0.1:${port}`, REDIS_HOST: "127.0.0.1", REDIS_PORT: `${port}` },
  };
}

function launchOf(service: ServiceConfig): Launch {
  if (service.kind === "postgres") return postgres(service);
  return service.kind === "redis" ? redis(service) : service;
}

/** The variables by which programs usually find them. Of two of a kind, the first has them. */
export function serviceVariables(services: ServiceConfig[]): Record<string, string> {
  return Object.assign({}, ...services.toReversed().map((service) => launchOf(service).env));
}

/** The extra fork hands each to process 1, or a command that waits for all of its children would wait for ever. */
const FUNCTIONS = `
start() {
  mkdir -p ${FOLDER}/$1
  ( { SERVICE_DIR=${FOLDER}/$1 sh -c "$2" || echo $? >${FOLDER}/$1.failed; } >${FOLDER}/$1.log 2>&1 & )
}
await() {
  deadline=$(($(date +%s) + ${READY_WITHIN_S}))
  until grep -Eqs "^ *[0-9]+: [0-9A-F]+:$(printf %04X $1) [0-9A-F:]+ 0A " /proc/net/tcp /proc/net/tcp6 &&
    SERVICE_DIR=${FOLDER}/$1 sh -c "$3" </dev/null >/dev/null 2>&1; do
    if [ -s ${FOLDER}/$1.failed ]; then why="exited with code $(cat ${FOLDER}/$1.failed)"
    elif [ $(date +%s) -ge $deadline ]; then why="was not ready on port $1 after ${READY_WITHIN_S} s"
    else sleep 0.03; continue
    fi
    echo "${FAILED}$2 $why."; tail -n 20 ${FOLDER}/$1.log
    return 1
  done
}`;

/** Starts each service once the one before it is ready, and then the command. Unless `required`, it runs regardless. */
export function withServices(argv: string[], services: ServiceConfig[], need: "required" | "wanted"): string[] {
  const steps = services.map((service) => {
    const { command, ready = "" } = launchOf(service);
    const { name, port } = service;
    const otherwise = need === "required" ? ` || exit ${FAILED_EXIT}` : "";
    return `start ${port} ${shellWord(command)}; await ${port} ${name} ${shellWord(ready)}${otherwise}`;
  });
  return ["sh", "-c", [FUNCTIONS, ...steps, 'exec "$@"'].join("\n"), "sh", ...argv];
}

/** Whether a required service kept the command from running. */
export function hasServiceFailed(exitCode: number | null, output: string): boolean {
  return exitCode === FAILED_EXIT && output.startsWith(FAILED);
}
