"""Other projects, built against the headers and the library that the Python package carries."""

import importlib
import importlib.metadata
import platform
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mhmm

EXAMPLES = Path(__file__).parents[1] / "examples"
FIXTURE = Path(__file__).parent / "fixtures" / "model-v1.json"

pytestmark = pytest.mark.skipif(
    not any(importlib.metadata.distributions(name="mhmm")), reason="mhmm was not installed by pip"
)


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build(project, folder):
    options = [f"-Dmhmm_DIR={mhmm.get_cmake_dir()}", f"-DPython_EXECUTABLE={sys.executable}"]
    run("cmake", "-G", "Ninja", "-S", EXAMPLES / project, "-B", folder, *options)
    run("cmake", "--build", folder)
    return folder


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return build("cpp", tmp_path_factory.mktemp("cpp"))


def test_the_cpp_examples_pass_their_own_tests(programs):
    report = run("ctest", "--test-dir", programs, "--output-on-failure")
    assert re.search("100% tests passed.* out of 4", report)


def test_a_model_from_cpp_is_saved_again_by_python_byte_for_byte(programs, tmp_path):
    run(programs / "train", tmp_path / "cpp.json")
    mhmm.load(tmp_path / "cpp.json").replace().save(tmp_path / "python.json")
    assert (tmp_path / "python.json").read_bytes() == (tmp_path / "cpp.json").read_bytes()


def test_a_model_from_python_gives_the_same_bits_in_cpp(programs, tmp_path):
    lines = (EXAMPLES / "cpp" / "sequences.txt").read_text().splitlines()
    sequences = [np.array(line.split(), dtype=float).reshape(-1, 2) for line in lines]
    model = mhmm.fit(sequences, n_states=2).model
    model.save(tmp_path / "model.json")
    printed = run(programs / "score", tmp_path / "model.json", EXAMPLES / "cpp" / "sequences.txt")
    scores, best_paths, _ = np.loadtxt(printed.splitlines()[1:], delimiter=",", unpack=True)
    np.testing.assert_array_equal(scores, model.score(sequences))
    np.testing.assert_array_equal(best_paths, model.decode(sequences).log_prob)


def test_cython_scores_without_the_gil(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(build("cython", tmp_path))
    scorer = importlib.import_module("scorer").Scorer(str(FIXTURE))
    frames = np.random.default_rng(0).normal(size=(50, 2))
    assert scorer.score(frames) == mhmm.load(FIXTURE).score(frames)[0]
    with pytest.raises(ValueError, match="features"):
        scorer.score(np.zeros((5, 3)))


def test_cmake_and_python_agree_on_the_version():
    text = Path(mhmm.get_cmake_dir(), "mhmm-config-version.cmake").read_text()
    assert f'set(PACKAGE_VERSION "{mhmm.__version__}")' in text
    assert importlib.metadata.version("mhmm") == mhmm.__version__


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="x86-64 ELF")
def test_the_linker_cannot_share_code_between_instruction_sets():
    """An AVX object's function with no set in its name could end up serving the baseline."""
    library = Path(mhmm.get_include()).with_name("lib") / "libmhmm.a"
    objects = run("nm", "--extern-only", "--defined-only", "--demangle", library).split("\n\n")
    functions = [re.findall(r"^\w+ [TW] (.*)", symbols, re.MULTILINE) for symbols in objects]
    for tag in ("avx2", "avx512"):
        tagged = [names for names in functions if any(f"{tag}::" in name for name in names)]
        assert tagged
        assert [name for names in tagged for name in names if f"{tag}::" not in name] == []
