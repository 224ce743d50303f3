"""Any dtype, layout and form of data gives the same result, and is left as it was."""

import pickle

import numpy as np
import pytest

import mhmm
from engine.checks import all_results, assert_close, assert_same_bits, check_everything
from reference import KINDS, random_model, random_sequences


@pytest.fixture
def model():
    return random_model(np.random.default_rng(0), 3, 2, 3, "full")


@pytest.fixture
def cube():
    return np.random.default_rng(1).integers(0, 4, (5, 11, 3)).astype(float)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def read_only(array):
    return np.frombuffer(array.tobytes()).reshape(array.shape)


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "unaligned": unaligned,
    "read-only": read_only,
    "masked": np.ma.masked_invalid,
    "nested lists": np.ndarray.tolist,
    "Sequences": mhmm.Sequences,
    "pickled Sequences": lambda a: pickle.loads(pickle.dumps(mhmm.Sequences(a))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layout_changes_no_bit(model, cube, layout):
    assert_same_bits(all_results(model, LAYOUTS[layout](cube)), all_results(model, cube))


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "g", "i1", "u2", "i8", "O"])
def test_any_real_dtype_gives_the_same_results(model, cube, dtype):
    expected = all_results(model, cube)
    for name, actual in all_results(model, cube.astype(dtype)).items():
        assert_close(actual, expected[name], name, 1e-13)


@pytest.mark.kernels
@pytest.mark.parametrize("n_features", [1, 5, 16, 19])
@pytest.mark.parametrize("kind", ["diag", "full"])
def test_float32_data_is_computed_in_double_precision(kind, n_features):
    rng = np.random.default_rng(2)
    model = random_model(rng, 3, 2, n_features, kind, spread=0.5)
    sequences = random_sequences(rng, model, [40, 1, 9], missing=0.01)
    check_everything(model, [x.astype(np.float32) for x in sequences])


def test_results_come_in_the_form_of_the_data(model, cube):
    flat = model.component_posteriors(cube.reshape(-1, 3), [11] * 5)
    assert flat.shape == (55, 3, 2)
    assert np.array_equal(model.component_posteriors(cube), flat.reshape(5, 11, 3, 2))
    listed = model.component_posteriors(list(cube))
    assert isinstance(listed, list)
    assert np.array_equal(np.concatenate(listed), flat)
    assert model.decode(cube).states.shape == (5, 11)
    assert model.sample_paths(cube, 7, seed=0).shape == (5, 11, 7)


def test_a_list_may_mix_dtypes_and_layouts(model, cube):
    mixed = [
        cube[0].astype("f4"),
        cube[1].astype(int),
        np.asfortranarray(cube[2]),
        cube[3].tolist(),
    ]
    assert np.array_equal(model.score(mixed), model.score(cube[:4]))


def test_one_feature_needs_no_axis():
    model = random_model(np.random.default_rng(3), n_features=1)
    x = np.arange(5.0)
    assert np.array_equal(model.posteriors(x), model.posteriors(x[:, None]))
    assert np.array_equal(model.score([x[:2], x[2:]]), model.score(x, [2, 3]))
    assert np.array_equal(model.score([[0, 1], [2, 3, 4]]), model.score(x, [2, 3]))


def test_masked_values_are_missing(model, cube):
    masked = np.ma.masked_equal(cube, 0)
    assert np.array_equal(model.score(masked), model.score(masked.filled(np.nan)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_contiguous_data_is_neither_copied_nor_changed(model, cube, dtype):
    cube = cube.astype(dtype)
    cube[0, 0, 0] = np.nan
    before = cube.tobytes()
    sequences = mhmm.Sequences(cube)
    all_results(model, sequences)
    assert np.shares_memory(sequences.frames, cube)
    assert cube.tobytes() == before


def test_a_model_neither_changes_nor_shares_its_arguments():
    start, means = np.array([0.333, 0.666]), np.zeros((2, 1, 1))
    model = mhmm.Model(start, np.eye(2), np.ones((2, 1)), means, np.ones((2, 1)))
    assert start.tolist() == [0.333, 0.666]
    assert_close(model.start, [1 / 3, 2 / 3])
    means[:] = 5
    assert not model.means.any()
    with pytest.raises(ValueError, match="read-only"):
        model.means[0] = 1
    with pytest.raises(AttributeError):
        model.means = means


@pytest.mark.parametrize("kind", KINDS)
def test_pickling_replacing_and_reordering_keep_the_model(kind, cube):
    model = random_model(np.random.default_rng(4), 3, 2, 3, kind, end=True)
    for copy in (pickle.loads(pickle.dumps(model)), model.replace()):
        assert copy.covariance == kind
        assert_same_bits(all_results(copy, cube), all_results(model, cube))
    order = [2, 0, 1]
    assert_close(model.reorder(order).posteriors(cube), model.posteriors(cube)[..., order])


def test_sequences_are_indexed_like_a_list():
    parts = [np.arange(6.0).reshape(3, 2), np.ones((1, 2)), np.zeros((2, 2))]
    for data in mhmm.Sequences(parts), mhmm.Sequences(np.concatenate(parts), [3, 1, 2]):
        assert [data[i].tolist() for i in (0, 1, -1)] == [part.tolist() for part in parts]
        with pytest.raises(IndexError):
            data[3]
