# docker compose up -d. It reads ./nightkeep.toml and .env, and starts without either. See docs/operations.md.
name: nightkeep

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: "5" }

x-nightkeep: &nightkeep
  <<: *confined
  # Each builds its own image name from one cached build: services that share a name race to write it.
  build:
    context: .
    dockerfile: deploy/Dockerfile
    args: { EXTRA_PACKAGES: "${NIGHTKEEP_EXTRA_PACKAGES:-}" }
  user: "1000:1000"
  init: true
  tmpfs: ["/tmp:exec,size=1g,mode=1777"]

x-service: &service
  <<: *nightkeep
  depends_on:
    prepare: { condition: service_completed_successfully }
    nats: { condition: service_started }
  stop_grace_period: 60s
  healthcheck:
    test: [CMD-SHELL, "curl --fail --silent --noproxy '*' http://127.0.0.1:$$NIGHTKEEP_HTTP_PORT/healthz"]
    interval: 30s
    timeout: 10s
    start_period: 30s

# What bubblewrap needs: user namespaces and mounts, and a /proc with nothing masked.
x-sandboxing: &sandboxing
  security_opt:
    - no-new-privileges:true
    - seccomp=./deploy/seccomp.json
    - apparmor=unconfined
    - systempaths=unconfined

x-mounts:
  - &config ./nightkeep.toml:/config/nightkeep.toml:ro
  - &skills ./.nightkeep:/config/.nightkeep:ro
  - &nats-token nats-token:/run/nightkeep:ro
  - &git-login git-login:/home/node

# A name with no value is passed on from .env or the shell.
x-variables:
  - &common
    NATS_URL: nats://nats:4222
    NIGHTKEEP_NATS_TOKEN_FILE: /run/nightkeep/nats-token
    NIGHTKEEP_CONFIG: /config/nightkeep.toml
    NIGHTKEEP_DATA: /data
    NIGHTKEEP_HTTP_HOST: 0.0.0.0
    NIGHTKEEP_COMPOSE: "1"
    NIGHTKEEP_LOG_LEVEL:
    NIGHTKEEP_TIMEOUT_FACTOR:
    TZ: ${TZ:-UTC}

# Each group of secrets has two files: your own, and then the names that it takes from .env. As `environment`, a name
# that .env lacks would undo your own file's value.
x-secrets:
  - &models-file { path: .env.models, required: false }
  - &models-keys deploy/container/keys/models.env
  - &forge-file { path: .env.forge, required: false }
  - &forge-keys deploy/container/keys/forge.env
  - &setup-file { path: .env.setup, required: false }
  - &setup-keys deploy/container/keys/setup.env
  - &console-file { path: .env.console, required: false }
  - &console-keys deploy/container/keys/console.env

services:
  prepare:
    <<: *nightkeep
    command: [sh, /opt/nightkeep/deploy/container/prepare.sh, /run/nightkeep]
    restart: "no"
    network_mode: none
    environment: { NIGHTKEEP_CONSOLE_PORT: "${NIGHTKEEP_CONSOLE_PORT:-7740}" }
    # It mounts NATS's store first, so that the volume belongs to user 1000.
    volumes: [*config, "nats-token:/run/nightkeep", "nats-store:/var/lib/nats-store"]

  nats:
    <<: *confined
    image: docker.io/library/nats:2.10.27-alpine
    command:
      [
        nats-server,
        --config,
        /etc/nats/nats.conf,
        --store_dir,
        /var/lib/nats-store,
        --port,
        "4222",
        --http_port,
        "8222",
      ]
    # By default Go lets its heap double, and keeps most of that long after a burst of work.
    environment: { GOGC: "25" }
    user: "1000:1000"
    depends_on:
      prepare: { condition: service_completed_successfully }
    stop_grace_period: 60s
    ports: ["127.0.0.1:${NIGHTKEEP_NATS_PORT:-4222}:4222"]
    volumes: ["./deploy/nats.conf:/etc/nats/nats.conf:ro", *nats-token, "nats-store:/var/lib/nats-store"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 30s
      timeout: 10s
      start_period: 30s

  signal-source:
    <<: *service
    command: [nightkeep, service, signal-source]
    environment: { <<: *common, NIGHTKEEP_HTTP_PORT: "7741" }
    env_file: [*forge-file, *forge-keys]
    volumes: [*config, *nats-token, *git-login, "signal-source:/data"]

  filter:
    <<: *service
    command: [nightkeep, service, filter]
    environment: { <<: *common, NIGHTKEEP_HTTP_PORT: "7742" }
    volumes: [*config, *nats-token, "filter:/data"]

  planner:
    <<: *service
    command: [nightkeep, service, planner]
    environment: { <<: *common, NIGHTKEEP_HTTP_PORT: "7743" }
    env_file: [*models-file, *models-keys]
    volumes: [*config, *skills, *nats-token, *git-login, "planner:/data"]

  executor:
    <<: [*sandboxing, *service]
    command: [nightkeep, service, executor]
    environment: { <<: *common, NIGHTKEEP_HTTP_PORT: "7744" }
    env_file: [*models-file, *models-keys, *setup-file, *setup-keys]
    volumes: [*config, *nats-token, *git-login, "executor:/data"]

  verifier:
    <<: [*sandboxing, *service]
    command: [nightkeep, service, verifier]
    environment: { <<: *common, NIGHTKEEP_HTTP_PORT: "7745" }
    env_file: [*forge-file, *forge-keys, *setup-file, *setup-keys]
    volumes: [*config, *nats-token, *git-login, "verifier:/data"]

  console:
    <<: *service
    command: [nightkeep, service, console]
    environment:
      <<: *common
      NIGHTKEEP_HTTP_PORT: "7740"
      NIGHTKEEP_INIT_FOLDER: /data/init
      NIGHTKEEP_TOOLS_COMMAND: docker compose run --rm tools nightkeep
    env_file: [*console-file, *console-keys]
    ports: ["127.0.0.1:${NIGHTKEEP_CONSOLE_PORT:-7740}:7740"]
    volumes: [*config, *skills, *nats-token, *git-login, "console:/data"]

  # Never started by `up`. It has what all the services have together, for a full `doctor` and for `demo`.
  tools:
    <<: [*sandboxing, *nightkeep]
    profiles: [tools]
    restart: "no"
    environment: *common
    env_file:
      [*models-file, *models-keys, *forge-file, *forge-keys, *setup-file, *setup-keys, *console-file, *console-keys]
    volumes: [*config, *skills, *nats-token, *git-login, /data]

  # Never started by `up`. It writes nightkeep.toml into this folder: docker compose run --rm init URL
  init: &init
    <<: *nightkeep
    profiles: [tools]
    restart: "no"
    user: "0:0"
    cap_add: [SETUID, SETGID]
    entrypoint: [sh, /opt/nightkeep/deploy/container/init.sh, /project, init]
    command: []
    environment: *common
    env_file: [*models-file, *models-keys, *forge-file, *forge-keys]
    volumes: [".:/project", *git-login]

  # The same for one more repo: docker compose run --rm add URL
  add:
    <<: *init
    entrypoint: [sh, /opt/nightkeep/deploy/container/init.sh, /project, add]

  prometheus:
    <<: *confined
    profiles: [monitoring]
    image: docker.io/prom/prometheus:v3.5.0
    user: nobody
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/monitoring/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/healthy"]

  grafana:
    <<: *confined
    profiles: [monitoring]
    image: docker.io/grafana/grafana:12.1.0
    user: "472"
    tmpfs: [/tmp]
    # Anyone on the host may look, and nobody may log in, so there is no password to keep.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/nightkeep.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/monitoring/grafana/datasource.yml:/etc/grafana/provisioning/datasources/nightkeep.yml:ro
      - ./deploy/monitoring/grafana/provider.yml:/etc/grafana/provisioning/dashboards/nightkeep.yml:ro
      - ./deploy/monitoring/grafana/dashboard.json:/etc/grafana/dashboards/nightkeep.json:ro
      - grafana:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

# nats-store holds all state, and git-login your credentials. The rest can be made again.
volumes:
  nats-store:
  nats-token:
  git-login:
  signal-source:
  filter:
  planner:
  executor:
  verifier:
  console:
  prometheus:
  grafana:
