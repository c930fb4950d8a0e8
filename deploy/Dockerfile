ARG BASE_IMAGE=docker.io/library/node:24-trixie-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /opt/nightkeep
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY shared shared
COPY services services
COPY deploy deploy
RUN node deploy/build.mjs && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM ${BASE_IMAGE}
# More Debian packages for the repos' own commands.
ARG EXTRA_PACKAGES=""
# nats-server is for `nightkeep demo`, which runs its own.
RUN apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    bubblewrap ca-certificates curl git git-lfs nats-server openssh-client \
    build-essential pkg-config python3 python3-dev python3-pip python3-venv python-is-python3 ${EXTRA_PACKAGES} \
  && rm -rf /var/lib/apt/lists/*
RUN npm install --global --no-audit --no-fund pnpm@10.34.10 && npm cache clean --force
# A new volume takes the owner of the folder that it first covers.
RUN install -d -o node -g node -m 700 /home/node /data /run/nightkeep /var/lib/nats-store && install -d /config

COPY --from=build /opt/nightkeep/package.json /opt/nightkeep/package.json
COPY --from=build /opt/nightkeep/node_modules /opt/nightkeep/node_modules
COPY --from=build /opt/nightkeep/deploy /opt/nightkeep/deploy
COPY --from=build /opt/nightkeep/dist /opt/nightkeep/dist
RUN ln -s /opt/nightkeep/deploy/container/nightkeep /usr/local/bin/nightkeep

USER node
WORKDIR /config
ENV NIGHTKEEP_CONFIG=/config/nightkeep.toml NIGHTKEEP_DATA=/data LANG=C.UTF-8
# As `up` sets them: glibc then gives freed memory back.
ENV MALLOC_MMAP_THRESHOLD_=131072 MALLOC_TRIM_THRESHOLD_=131072 MALLOC_TOP_PAD_=0 MALLOC_ARENA_MAX=1
ENTRYPOINT []
CMD ["nightkeep", "--help"]
