#!/bin/sh
# Installs what is missing and builds what is stale, so it is safe and quick to repeat.
#   setup.sh        to run Nightkeep
#   setup.sh test   also for `npm test`
#   setup.sh full   also for `npm run test:full`
set -eu
cd "$(dirname "$0")/.."
level=${1:-run}
PATH=$PATH:/usr/sbin:/sbin

note() { echo "setup: $*" >&2; }
refuse() { note "$*"; exit 2; }
has() { command -v "$1" >/dev/null; }

# need PACKAGE COMMAND...: the Debian package is missing unless the command succeeds.
missing=
need() {
  package=$1
  shift
  "$@" >/dev/null 2>&1 || missing="$missing $package"
}

install_system_packages() {
  [ -n "$missing" ] || return 0
  has apt-get || refuse "Install these with your system's package manager, then try again:$missing"
  install="apt-get install -y --no-install-recommends$missing"
  [ "$(id -u)" = 0 ] || refuse "Some system packages are missing. Run this, then try again:

    sudo sh -c 'apt-get update && $install'
"
  note "installing$missing"
  apt-get update -qq >&2 || note "apt-get update failed; trying with the package lists at hand"
  DEBIAN_FRONTEND=noninteractive $install -qq -o DPkg::Lock::Timeout=300 >&2
}

# install_npm_packages FOLDER COMMAND [OPTION...]: a copy of the lock file records what is installed.
install_npm_packages() {
  folder=$1
  shift
  installed=$folder/node_modules/.installed-lock.json
  if cmp -s "$folder/package-lock.json" "$installed"; then return 0; fi
  note "installing the npm packages of $folder/package.json"
  npm "$@" --prefix "$folder" --include=dev --no-audit --no-fund --loglevel=error >&2
  cp "$folder/package-lock.json" "$installed"
}

# install_conda_programs NAME...: each gets a folder of its own, and a link in .tools/bin.
install_conda_programs() {
  for name in "$@"; do
    [ ! -x ".tools/bin/$name" ] || continue
    has micromamba || refuse "The full tests need $name from conda-forge. Install micromamba, then try again."
    note "installing $name into .tools"
    rm -rf ".tools/$name"
    micromamba create --yes --quiet --prefix "$PWD/.tools/$name" --channel conda-forge "$name" >&2
    mkdir -p .tools/bin
    ln -sf "../$name/bin/$name" ".tools/bin/$name"
  done
}

# unpack_debian SUITE PACKAGE FOLDER KEYRING: a package of any Debian release, neither installed nor started.
unpack_debian() {
  has apt-get || refuse "The full tests need apt-get, to unpack $2 of Debian $1 into $3."
  note "unpacking $2 of Debian $1 into $3"
  package=$2 folder=$PWD/$3
  rm -rf "$folder"
  mkdir -p "$folder/lists/partial"
  echo "deb [signed-by=$4] http://deb.debian.org/debian $1 main" >"$folder/sources.list"
  set -- -qq -o Dir::Etc::SourceList="$folder/sources.list" -o Dir::Etc::SourceParts=- -o Dir::Cache="$folder" \
    -o Dir::State::Lists="$folder/lists" -o Dir::State::status=/dev/null -o Acquire::Languages=none
  (cd "$folder" && apt-get "$@" update && apt-get "$@" download "$package" && dpkg -x ./*.deb .) >&2
  rm -rf "$folder/lists" "$folder"/*.deb "$folder"/*.bin
}

# install_debian_program SUITE PROGRAM NAME: linked as .tools/bin/NAME. No version is named, so the suite may move on.
install_debian_program() {
  [ ! -x ".tools/bin/$3" ] || return 0
  # This machine may be older than the keys that sign the suite. The stable release has them.
  keys=usr/share/keyrings/debian-archive-keyring.gpg
  [ -f ".tools/keyring/$keys" ] || unpack_debian stable debian-archive-keyring .tools/keyring "/$keys"
  unpack_debian "$1" "$2" ".tools/$3" "$PWD/.tools/keyring/$keys"
  program=$(echo ".tools/$3"/usr/*bin/"$2")
  "$program" --version >/dev/null || refuse "$2 of Debian $1 does not run here. Put another build at .tools/bin/$3."
  mkdir -p .tools/bin
  ln -sfr "$program" ".tools/bin/$3"
}

build_if_stale() {
  built=dist/services/cli/main.js
  if [ -f $built ] && [ -z "$(find services shared deploy package-lock.json -newer $built -print -quit)" ]; then return 0; fi
  note "building"
  node deploy/build.mjs >&2
}

case $level in run | test | full) ;; *) refuse "Usage: setup.sh [test|full]" ;; esac
node -e 'const [major, minor] = process.versions.node.split(".").map(Number); process.exit(major * 1000 + minor < 20019 ? 1 : 0)' ||
  refuse "Nightkeep needs Node 20.19 or later."

need git has git
need nats-server has nats-server
need bubblewrap has bwrap
need util-linux has setpriv
if [ "$level" != run ]; then
  need make has make
  need git-lfs has git-lfs
  need chromium has chromium
fi
if [ "$level" = full ]; then
  need python3-pytest pytest --version
  need python3-venv python3 -c 'import ensurepip'
  need gcc has gcc
  need curl has curl
  need wget has wget
  need gnupg has gpg-agent
  need openssh-client has ssh-keygen
  need libc6-dev test -f /usr/include/stdio.h
  need cargo cargo --version
  need postgresql sh -c 'command -v initdb || ls /usr/lib/postgresql/*/bin/initdb'
  need redis-server has redis-server
  need cmake has cmake
  need ruby-bundler has bundle
  need ruby-rspec has rspec
  need rake has rake
  need phpunit has phpunit
  need composer has composer
fi
install_system_packages
install_npm_packages . ci --ignore-scripts
if [ "$level" = full ]; then
  # `npm ci` refuses this lock file, which lacks opencode's optional builds for other systems. The versions still hold.
  install_npm_packages test/agent-clis install --no-save
  install_npm_packages test/github-api ci
  install_conda_programs gitea ntfy docker-compose
  install_debian_program trixie promtool promtool
  install_debian_program bookworm nats-server nats-server-oldest
  install_debian_program trixie nats-server nats-server-newer
  install_debian_program unstable nats-server nats-server-newest
  sh deploy/build-releases.sh
fi
# The tests build for themselves.
[ "$level" != run ] || build_if_stale
