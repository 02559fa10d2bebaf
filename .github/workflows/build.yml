name: build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, platform: linux-x86_64, tests: --workspace }
          - { runner: ubuntu-24.04-arm, platform: linux-aarch64, tests: --workspace }
          # The binary's own tests need Linux's sandbox.
          - { runner: macos-15, platform: macos-aarch64, tests: --workspace --exclude lanelog }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: rustup default stable
      - run: cargo test --locked ${{ matrix.tests }}
      - run: cargo build --locked --release
      - run: .ci/try-binary "$PWD/target/release/lanelog"
      - name: Pack it with its man page and completions
        run: |
          mkdir lanelog
          cp target/release/lanelog LICENSE lanelog
          lanelog/lanelog man > lanelog/lanelog.1
          for shell in bash fish zsh; do lanelog/lanelog completions "$shell" > "lanelog/lanelog.$shell"; done
          tar -czf "lanelog-${{ matrix.platform }}.tar.gz" lanelog
      - uses: actions/upload-artifact@v4
        with:
          name: lanelog-${{ matrix.platform }}
          path: lanelog-${{ matrix.platform }}.tar.gz
