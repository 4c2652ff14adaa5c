# This workflow has been checked with actionlint, but it has never been run.
# Nothing has been run on macOS at all, so expect that job to find problems.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  CARGO_TERM_COLOR: always
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal -c clippy -c rustfmt
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            target/debug
            target/cargo-deny-*
          key: linux-${{ env.RUSTUP_TOOLCHAIN }}-${{ hashFiles('Cargo.lock', '.ci/run') }}
          restore-keys: linux-${{ env.RUSTUP_TOOLCHAIN }}-
      # Ubuntu 24.04 restricts user namespaces, which bubblewrap and the live tests need.
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Check licences, format, lints and tests
        run: .ci/run

  # .ci/run needs apt and Linux namespaces, so this job runs only its portable part.
  macos:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal -c clippy
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            target/debug
          key: macos-${{ env.RUSTUP_TOOLCHAIN }}-${{ hashFiles('Cargo.lock') }}
          restore-keys: macos-${{ env.RUSTUP_TOOLCHAIN }}-
      - run: cargo clippy --locked --all-targets --all-features -- --deny warnings
      - run: cargo test --locked
      - run: cargo test --locked --test journeys
