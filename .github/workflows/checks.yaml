name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: ./dev lint

  unit:
    name: Tests with no lab, Python ${{ matrix.python }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The tests of formats read the last release from the history.
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: sudo apt-get update -qq && sudo apt-get install -qqy age fish jq zsh zstd
      - run: ./dev test

  lab:
    name: Tests on the lab, Kubernetes ${{ matrix.kubernetes }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {kubernetes: "1.30", unusual: "1"}
          - {kubernetes: "1.34", unusual: ""}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: sudo modprobe br_netfilter
      - run: sudo PILOTAGE_LAB_KUBERNETES=${{ matrix.kubernetes }} PILOTAGE_LAB_UNUSUAL=${{ matrix.unusual }} ./dev test
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: lab-${{ matrix.kubernetes }}
          path: test-artifacts
