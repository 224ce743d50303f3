"""Where the installed package keeps its C++ headers, library and CMake files."""

from pathlib import Path

from mhmm import _core

# CMake installs these beside the extension, which an editable install keeps apart from the sources.
_PREFIX = Path(_core.__file__).parent


def get_include() -> str:
    """Return the folder that holds `mhmm/mhmm.hpp`, for a compiler's include path."""
    return str(_PREFIX / "include")


def get_cmake_dir() -> str:
    """Return the folder to give CMake as `mhmm_DIR`, so that `find_package(mhmm)` succeeds."""
    return str(_PREFIX / "lib" / "cmake" / "mhmm")
