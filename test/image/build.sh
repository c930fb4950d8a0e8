#!/bin/sh
# Builds deploy/Dockerfile with no container engine and no image registry, then tries the programs in the image.
# The base stands in for node:24-trixie-slim: Debian 13 from mmdebstrap, with conda-forge's Node 24 in /usr/local.
# Needs root, buildah, mmdebstrap, micromamba and about 8 GB. With a folder as its argument, it keeps the base there.
set -eu
cd "$(dirname "$0")/../.."
work=${1:-$(mktemp -d)}
[ $# -gt 0 ] || trap 'rm -rf "$work"' EXIT
export BUILDAH_ISOLATION=chroot
builder() { buildah --root "$work/storage" --runroot "$work/run" --storage-driver overlay "$@"; }

make_base() {
  root=$work/root
  rm -rf "$root"
  mmdebstrap --variant=minbase --include=ca-certificates trixie "$root"
  micromamba create --yes --quiet --always-copy --prefix "$work/node" --channel conda-forge nodejs=24
  cp -a "$work/node" "$root/opt/node"
  for program in node npm npx; do ln -s "/opt/node/bin/$program" "$root/usr/local/bin/$program"; done
  chroot "$root" useradd --create-home --uid 1000 node
  base=$(builder from scratch)
  builder add --quiet "$base" "$root" /
  builder config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    --env npm_config_prefix=/usr/local "$base"
  # A network that signs with its own authority needs it inside the build too.
  if [ -n "${NODE_EXTRA_CA_CERTS:-}" ]; then
    builder add --quiet "$base" "$NODE_EXTRA_CA_CERTS" /etc/extra-ca.pem
    builder config --env NODE_EXTRA_CA_CERTS=/etc/extra-ca.pem "$base"
  fi
  builder commit --quiet --rm "$base" localhost/nightkeep-base
}

builder inspect --type image localhost/nightkeep-base >/dev/null 2>&1 || make_base
builder bud --layers --pull-never --build-arg BASE_IMAGE=localhost/nightkeep-base --file deploy/Dockerfile --tag localhost/nightkeep .

container=$(builder from --pull-never localhost/nightkeep)
builder run "$container" sh -eux -c '
  [ "$(id -u)" = 1000 ]
  touch /home/node/probe /data/probe /run/nightkeep/probe /var/lib/nats-store/probe
  node --version; pnpm --version; git --version; bwrap --version; nats-server --version
  python -m venv /tmp/venv; /tmp/venv/bin/pip --version
  echo "int main(void) { return 0; }" | cc -x c -o /tmp/program -; /tmp/program
  sh /opt/nightkeep/deploy/container/prepare.sh /run/nightkeep
  cd /opt/nightkeep; node -e "require(\"piscina\")"
  nightkeep --version; nightkeep tasks'
builder rm "$container"
echo "The image builds, and its programs run."
