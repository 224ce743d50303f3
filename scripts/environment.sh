# shellcheck shell=sh
# Shared by the scripts, which source it from the repository's root.

# make_environment EXTRAS: creates .venv if need be, activates it, and installs mhmm there with
# those extras. The build is kept in build/python, so a second run compiles only what has changed.
make_environment() {
  activate_environment
  echo "Building mhmm[$1] into .venv; the first time takes a few minutes." >&2
  pip_install --no-build-isolation --config-settings build-dir=build/python --editable ".[$1]"
}

# activate_environment: creates and activates .venv, with the build requirements in it.
activate_environment() {
  if [ ! -x .venv/bin/pip ]; then
    "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 15))' || {
      echo "mhmm needs Python 3.15 or later; name one with PYTHON=/path/to/python." >&2
      exit 1
    }
    "${PYTHON:-python3}" -m venv .venv
  fi
  export VIRTUAL_ENV="$PWD/.venv" PATH="$PWD/.venv/bin:$PATH"
  # shellcheck disable=SC2046  # one word for each requirement
  pip_install cmake ninja $(requirements build-system requires)
}

install_linters() {
  # shellcheck disable=SC2046  # one word for each requirement
  pip_install $(requirements project optional-dependencies lint)
}

# requirements KEY...: prints a list from pyproject.toml.
requirements() {
  python -c 'import functools, sys, tomllib
with open("pyproject.toml", "rb") as file:
    print(*functools.reduce(dict.get, sys.argv[1:], tomllib.load(file)))' "$@"
}

pip_install() {
  python -m pip install -qq --no-compile --disable-pip-version-check "$@"
}

# Where CMake finds the build requirements.
site_packages() {
  python -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
}

# Compiler flags for the C++ tests and the fuzzers.
SANITIZERS="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
SANITIZERS="$SANITIZERS -D_GLIBCXX_ASSERTIONS"
