"""The hardware and versions behind a measurement."""

import importlib.metadata
import os
import platform
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from benchmarks.timing import THREADS


def fma_peak() -> float:
    """Compile and run fma_peak.cpp, and return the float64 FLOP/s of `THREADS` cores."""
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    flags = ["-std=c++17", "-O2", "-march=native", "-ffp-contract=fast", "-pthread"]
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("fma_peak.cpp"), Path(folder, "fma_peak")
        subprocess.run([*compiler, *flags, source, "-o", program], check=True)
        return 1e9 * float(subprocess.check_output([program, str(THREADS)]))


def describe(packages: Iterable[str] = ("mhmm",)) -> str:
    """Return two sentences: the hardware, and the versions of Python, NumPy and `packages`."""
    versions = [f"Python {platform.python_version()}"]
    for name in ("numpy", *packages):
        if name == "mhmm":
            import mhmm

            versions.append(f"mhmm {mhmm.__version__} ({mhmm.instruction_set()})")
        else:
            versions.append(f"{name} {importlib.metadata.version(name)}")
    hardware = f"{THREADS} threads on {_processor()}, {platform.system()} {platform.machine()}"
    return f"{hardware}. {', '.join(versions)}."


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", text, re.MULTILINE))
    if len(fields) < 3:
        return platform.processor() or "an unnamed CPU"
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
