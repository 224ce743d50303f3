"""Do the main job with an installed mhmm and NumPy alone: fit, save, load, score and decode."""

import importlib.metadata
import tempfile
from pathlib import Path

import numpy as np

import mhmm


def check_fit(covariance: str) -> None:
    means = 5.0 * np.array([[[0, 0], [0, 1]], [[2, 0], [2, 1]]])
    truth = mhmm.Model([1, 0], [[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5]] * 2, means, np.ones((2, 2)))
    sequences, paths = truth.sample([30, 45, 100, 7] * 3, seed=0)
    fitted = mhmm.fit(sequences, n_states=2, n_mix=2, covariance=covariance)
    with tempfile.TemporaryDirectory() as folder:
        fitted.model.save(Path(folder, "model.json"))
        model = mhmm.load(Path(folder, "model.json"))

    np.testing.assert_array_equal(model.score(sequences), fitted.model.score(sequences))
    assert 0 < model.score(sequences).sum() - truth.score(sequences).sum() < 40
    agreement = np.mean(np.concatenate(model.decode(sequences).states) == np.concatenate(paths))
    assert max(agreement, 1 - agreement) > 0.99


def main() -> None:
    check_fit("diag")
    check_fit("full")
    assert mhmm.__version__ == importlib.metadata.version("mhmm")
    assert Path(mhmm.get_include(), "mhmm", "mhmm.hpp").is_file()
    assert Path(mhmm.get_cmake_dir(), "mhmm-config.cmake").is_file()
    assert Path(mhmm.__file__).with_name("cpp.pxd").is_file()
    print(f"{mhmm.__file__} works, on the {mhmm.instruction_set()} kernels")


if __name__ == "__main__":
    main()
