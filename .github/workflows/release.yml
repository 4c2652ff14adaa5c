# Builds binaries for a tag such as v0.1.0, and attaches them to a draft release.
# This workflow has been checked with actionlint, but it has never been run.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

env:
  CARGO_TERM_COLOR: always
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      PROGRAM: target/${{ matrix.target }}/release/swisscheese
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Build
        run: cargo build --locked --release --target "$TARGET"
      - name: Check that the program runs, and has the tag's version
        run: |
          test "$("$PROGRAM" --version)" = "swisscheese ${GITHUB_REF_NAME#v}"
          "$PROGRAM" demo --format json > /dev/null
      - name: Package
        run: |
          name=swisscheese-$GITHUB_REF_NAME-$TARGET
          mkdir -p "$name/completions" dist
          cp -R "$PROGRAM" README.md CHANGELOG.md LICENSE docs skills "$name"
          "$PROGRAM" completions --man > "$name/swisscheese.1"
          for shell in bash zsh fish; do
            "$PROGRAM" completions "$shell" > "$name/completions/swisscheese.$shell"
          done
          tar -czf "dist/$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist/*.tar.gz
          if-no-files-found: error

  draft:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - name: Create the draft release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag \
            --notes "CHANGELOG.md has the changes and the upgrade steps." ./*.tar.gz SHA256SUMS
