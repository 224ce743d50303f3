# Builds and tests a wheel for each platform and Python, and the sdist. On a version tag they are
# collected in one artifact, "dist". Nothing is published.
name: Wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python -m pip install "cibuildwheel>=4.4"
      - run: python -m cibuildwheel --output-dir wheelhouse
      - uses: actions/upload-artifact@v7
        with:
          name: part-${{ matrix.os }}
          path: wheelhouse/*.whl
          if-no-files-found: error

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python -m pip install build
      - run: python -m build --sdist
      - name: The tag names this version
        if: github.ref_type == 'tag'
        run: test -f "dist/mhmm-${GITHUB_REF_NAME#v}.tar.gz"
      - run: python -m pip install dist/*.tar.gz
      - run: python scripts/smoke.py
      - uses: actions/upload-artifact@v7
        with:
          name: part-sdist
          path: dist/*.tar.gz
          if-no-files-found: error

  collect:
    if: github.ref_type == 'tag'
    needs: [wheels, sdist]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/upload-artifact/merge@v7
        with:
          name: dist
          pattern: part-*
          delete-merged: true
