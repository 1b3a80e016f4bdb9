# Every step that does work is a command that can be run anywhere; see docs/internals/contributing.md.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.script }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        script: [.ci/run, scripts/demo, scripts/conformance, scripts/stress, scripts/fuzz 30]
    steps:
      - uses: actions/checkout@v4
      # The scripts fetch Apache Arrow, and the majors that apt lacks, with micromamba.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ${{ matrix.script }}

  package:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: scripts/package
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: |
            build/deb/*.deb
            build/*.tar.gz
