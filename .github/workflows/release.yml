# See docs/releasing.md.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  tag:
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: python3 packaging/check_tag.py "$GITHUB_REF_NAME"

  build:
    needs: tag
    strategy:
      matrix:
        include:
          - {platform: linux-x86_64, runner: ubuntu-24.04}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm}
          - {platform: macos-x86_64, runner: macos-15-intel}
          - {platform: macos-arm64, runner: macos-15}
          - {platform: windows-x86_64, runner: windows-2025}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
    env:
      PLATFORM: ${{ matrix.platform }}
      # So that the program needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install the tools
        run: |
          rust=$(python packaging/project.py rust-version)
          rustup toolchain install "$rust" --profile minimal --no-self-update
          rustup default "$rust"
          python -m pip install -r packaging/wheel/requirements.txt
      - run: python packaging/make_wheel.py "$PLATFORM" --repository "$GITHUB_REPOSITORY"
      - run: packaging/repack_wheel "$PLATFORM" target/dist/*.whl
      - uses: actions/upload-artifact@v6
        with:
          name: platform-${{ matrix.platform }}
          path: target/dist
          if-no-files-found: error

  gather:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          pattern: platform-*
          merge-multiple: true
          path: target/dist
      - run: python3 packaging/make_chart.py
      - run: python3 packaging/make_listings.py "$GITHUB_REPOSITORY"
      - uses: actions/upload-artifact@v6
        with:
          name: release
          path: target/dist
          if-no-files-found: error

  # The jobs that may write run none of the repository's code.
  draft:
    needs: gather
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}

  pypi:
    needs: draft
    if: vars.PUBLISH_TO_PYPI == 'true'
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: release
      - run: mkdir dist && mv ./*.whl dist
      - uses: pypa/gh-action-pypi-publish@release/v1
