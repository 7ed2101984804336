name: Test

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          # The upgrade is tested from an earlier commit.
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # The sandbox's pods get mounts of their own.
      - run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: make lint
      - run: make test
