from pathlib import Path

import pytest

pytest.register_assert_rewrite("engine.checks")


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "kernels: exercises the vector kernels, so run it under each MHMM_ISA"
    )


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real data sets, which is kept beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return folder
