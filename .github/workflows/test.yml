# Runs the README's test command on each system. A tag such as v1.2.3 also drafts a release with the wheel and the jar.
name: Test and release

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  # Fail, and do not skip the plugin, if QuPath's jars cannot be had.
  SECTIO_REQUIRE_QUPATH: "1"
  # The runners have no GPU, and no room for CUDA.
  UV_TORCH_BACKEND: cpu

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        # The engine runs on Python 3.11. Later versions get another generation of tiffslide and zarr.
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11"]
        include:
          - os: ubuntu-latest
            python: "3.13"
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "21"
      - uses: gradle/actions/setup-gradle@v5
        with:
          gradle-version: "9.1.0"
      - run: scripts/test

  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "21"
      - uses: gradle/actions/setup-gradle@v5
        with:
          gradle-version: "9.1.0"
      - name: Build the wheel and the jar
        run: |
          python -m venv .venv
          .venv/bin/pip install --quiet build hatchling
          gradle --no-daemon jar
      # The files' names hold the version, so this fails if the tag is another one.
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version="${GITHUB_REF_NAME#v}"
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file CHANGELOG.md \
            "build/wheel/sectio-$version-py3-none-any.whl" "build/libs/qupath-extension-sectio-$version.jar"
