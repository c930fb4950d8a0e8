name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # Set-up installs Debian's packages as root. bubblewrap needs namespaces and mounts that an ordinary container is
    # denied, and the tests kill processes whose orphans something must reap.
    container:
      image: node:20-bookworm
      options: --privileged --init
    steps:
      - name: Allow user namespaces, which Ubuntu restricts
        run: echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - uses: actions/checkout@v4
        with:
          # The tests of released data build the released commits.
          fetch-depth: 0
          persist-credentials: false
      - name: Let root use the runner's checkout
        run: git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: .ci/run
