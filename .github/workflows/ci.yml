name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    # The runner's image has Rust, Chrome, Firefox and their drivers.
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      - uses: actions/cache@v4
        with:
          path: ~/.cache/haltwise
          key: tools-${{ runner.os }}-${{ hashFiles('scripts/tools.js', 'scripts/wasm-bindgen/Cargo.lock', 'Cargo.toml') }}
      - run: .ci/run
