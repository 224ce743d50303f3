"""The pictures show the right numbers, read back from their artists or their pixels."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import mhmm
from mhmm import plot

MODEL = mhmm.Model(
    [0.5, 0.5],
    [[0.95, 0.05], [0.1, 0.9]],
    [[1, 0], [0.25, 0.75]],
    [[[0, 10], [99, 99]], [[5, 20], [7, 14]]],
    [[[[1, 1.5], [1.5, 4]], np.eye(2)], [[[2, -1], [-1, 9]], np.eye(2)]],
    feature_names=["x", "y"],
)
FRAMES = MODEL.sample(120, seed=0)[0]


@pytest.fixture
def ax():
    return FigureCanvasAgg(Figure(figsize=(6, 3))).figure.add_subplot()


def ring(n_states):
    moves = 0.9 * np.eye(n_states) + 0.1 * np.roll(np.eye(n_states), 1, axis=1)
    ones = np.ones((n_states, 1))
    return mhmm.Model(moves[0], moves, ones, 5 * np.arange(n_states).reshape(-1, 1, 1), ones)


def band_heights(ax):
    """Return each state's band as its height in each bin."""
    heights = {}
    for band in ax.patches:
        y = band.get_xy()[:, 1]
        n = len(y) // 4 * 2
        heights[band.get_label()] = (y[:n] - y[n : 2 * n][::-1])[::2]
    return heights


def legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_background_has_the_colour_of_the_decoded_state(ax):
    assert plot.states(MODEL, FRAMES, ax=ax, features="y") is ax
    assert_array_equal(ax.lines[0].get_ydata(), FRAMES[:, 1])
    assert ax.get_ylabel() == "y"
    ax.figure.canvas.draw()
    pixels = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    points = ax.get_xaxis_transform().transform([(t, 0.98) for t in range(1, 119)]).astype(int)
    key = np.array([handle.get_facecolor() for handle in ax.get_legend().legend_handles])
    expected = 255 * key[MODEL.decode(FRAMES).states[1:119]]
    assert_allclose(pixels[points[:, 1], points[:, 0]], expected, atol=1)


@pytest.mark.parametrize("filtered", [False, True])
def test_a_span_shows_probabilities_inferred_from_the_whole_sequence(ax, filtered):
    vague = MODEL.replace(covariances=20 * MODEL.covariances)
    plot.posteriors(vague, FRAMES, ax=ax, span=(30, 50), filtered=filtered)
    expected = (vague.filter if filtered else vague.posteriors)(FRAMES)[30:50]
    assert_allclose(np.transpose(list(band_heights(ax).values())), expected, atol=1e-12)
    assert ax.get_xlim() == (29.5, 49.5)


def test_a_long_series_is_reduced_without_losing_its_extremes_or_shares(ax):
    model = ring(20)
    frames = model.sample(200_000, seed=0)[0]
    frames[123_456], frames[50_000:51_000] = -500, np.nan
    plot.states(model, frames, ax=ax)
    assert ax.dataLim.y0 == -500
    assert max(len(artist.get_path()) for artist in [*ax.patches, *ax.lines]) < 5000
    shares = np.bincount(model.decode(frames).states) / len(frames)
    assert_allclose([heights.mean() for heights in band_heights(ax).values()], 0.3 * shares)
    assert ax.transLimits.transform((0, frames[51_000:].max()))[1] < 0.7  # below the ribbon
    assert ax.transLimits.transform((0, max(ax.get_yticks())))[1] <= 0.7
    assert len({band.get_facecolor() for band in ax.patches}) == 20


@pytest.mark.parametrize("draw", [plot.states, plot.posteriors])
def test_a_fit_or_an_estimator_stands_for_its_model(ax, draw):
    result, estimator = mhmm.fit(FRAMES, 2), mhmm.hmm.GaussianHMM(2, random_state=0).fit(FRAMES)
    for holder, model in (result, result.model), (estimator, estimator.to_model()):
        wanted = band_heights(draw(model, FRAMES, ax=Figure().add_subplot()))
        ax.clear()
        assert_array_equal(band_heights(draw(holder, FRAMES, ax=ax))["state 1"], wanted["state 1"])
    with pytest.raises(TypeError, match=r"model must be an mhmm\.Model.*ndarray"):
        draw(FRAMES, MODEL, ax=ax)


def test_sequences_are_drawn_end_to_end_with_dividers(ax):
    plot.states(MODEL, [FRAMES[:40], FRAMES[40:]], ax=ax)
    assert ax.lines[0].get_xdata()[0] == 39.5
    assert_array_equal(band_heights(ax)["state 1"], MODEL.decode(FRAMES, [40, 80]).states)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_one_sequence_of_a_shuffled_table_is_drawn_against_its_dates(ax, zone):
    days = pd.date_range("2024-01-01", periods=60, tz=zone)
    table = pd.DataFrame(FRAMES, columns=["x", "y"])
    table = table.assign(id=np.repeat([1, 2], 60), day=days.append(days))
    table = table.sample(frac=1, random_state=0)
    data = mhmm.Sequences.from_frame(table, by="id", time="day")
    plot.states(MODEL, data, ax=ax, sequence=list(data.ids).index(2), time=table.day)
    assert_allclose(ax.lines[0].get_xydata(), np.column_stack([date2num(days), FRAMES[60:, 0]]))
    with pytest.raises(ValueError, match="pick one with sequence="):
        plot.states(MODEL, data, ax=ax, time=table.day)


def test_an_impossible_sequence_is_left_blank(ax):
    model = ring(3).replace(start=[1, 0, 0], end=[0, 0, 1])
    plot.states(model, [np.array([0.0]), np.array([0.0, 5, 10])], ax=ax)
    assert_allclose(sum(band_heights(ax).values()), [0, 1, 1, 1])


def test_transitions_are_written_from_row_to_column(ax):
    plot.transitions(MODEL, ax=ax)
    written = {text.get_position(): text.get_text() for text in ax.texts}
    assert written == {(0, 0): "0.95", (1, 0): "0.05", (0, 1): "0.1", (1, 1): "0.9"}


def test_short_texts_do_not_round_a_move_away(ax):
    model = ring(6).replace(transitions=0.9999 * np.eye(6) + 0.0001 * np.eye(6)[::-1])
    assert {text.get_text() for text in plot.transitions(model, ax=ax).texts} == {">.999", "<.001"}


def test_a_lone_transition_among_a_thousand_states_still_shows(ax):
    cells = plot.transitions(ring(1000), ax=ax).images[0].get_array()
    assert cells.shape == (250, 250)
    assert (cells[-1, 0], cells.mask[0, -1]) == (0.1, True)


def test_curves_are_the_marginal_densities_times_the_states_shares(ax):
    plot.densities(MODEL, FRAMES, ax=ax, features="y")
    first, second, total = (line.get_ydata() for line in ax.lines)
    y, shares = ax.lines[0].get_xdata(), MODEL.posteriors(FRAMES).mean(axis=0)
    assert_allclose(first, shares[0] * norm.pdf(y, 10, 2))
    assert_allclose(second, shares[1] * (0.25 * norm.pdf(y, 20, 3) + 0.75 * norm.pdf(y, 14, 1)))
    assert_allclose(total, first + second)
    heights, edges, _ = ax.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(1)


def test_a_histogram_of_whole_numbers_has_no_comb(ax):
    marks = np.repeat(np.arange(50.0), 100)
    plot.densities(mhmm.Model([1], [[1]], [[1]], [[[25]]], [[200]]), marks, ax=ax)
    heights, edges, _ = ax.patches[0].get_data()
    assert_allclose(heights[(edges[:-1] > -1) & (edges[1:] < 50)], 1 / 50)


@pytest.mark.parametrize("covariances", [MODEL.covariances, [[1, 2], [3, 4]], MODEL.means + 1])
def test_ellipses_lie_two_standard_deviations_out(ax, covariances):
    model = MODEL.replace(covariances=covariances)
    outlines = plot.densities(model, ax=ax, features=["y", "x"]).collections[0].get_segments()
    for outline, component in zip(outlines, [(0, 0), (1, 0), (1, 1)], strict=True):
        offsets = outline[:, ::-1] - model.means[component]
        distances = (offsets @ np.linalg.inv(model.full_covariances[component]) * offsets).sum(1)
        assert_allclose(distances, 4)


def test_a_plain_mixture_is_coloured_by_component(ax):
    mixture = mhmm.Model([1], [[1]], [[0.5, 0.5]], [[[0, 0], [20, 20]]], [[1, 1]])
    points = plot.densities(mixture, mixture.sample(50, seed=0)[0], ax=ax).collections[0]
    is_orange = points.get_facecolors()[:, 0] > 0.9
    assert_array_equal(is_orange, points.get_offsets()[:, 0] > 10)
    assert legend_texts(ax) == ["component 0", "component 1"]


def test_convergence_shows_the_history_and_why_it_ended(ax):
    result = mhmm.fit(FRAMES, init=MODEL, max_iter=3, tol=None)
    history, final = plot.convergence(result, ax=ax).lines
    assert_array_equal(history.get_ydata(), result.history)
    assert final.get_ydata()[0] == result.log_likelihood
    assert ax.get_title().startswith("Not converged")


@pytest.mark.parametrize("varied", ["n_states", "n_mix"])
def test_selection_shows_each_candidate_and_rings_the_best(ax, varied):
    sizes = {"n_states": 1, "n_mix": 1} | {varied: [1, 2]}
    ranking = mhmm.select(FRAMES, **sizes, covariance=["diag", "full"], n_starts=1)
    plot.selection(ranking, ax=ax)
    lines = dict(zip(legend_texts(ax), ax.lines, strict=True))
    for candidate in ranking:
        point = [getattr(candidate, varied), candidate.result.bic]
        assert point in lines[candidate.covariance].get_xydata().tolist()
    assert ax.collections[0].get_offsets()[0, 1] == ranking.best.bic


@pytest.mark.parametrize(
    ("draw", "options"),
    [
        (plot.states, {"data": FRAMES}),
        (plot.states, {"data": FRAMES, "features": [0, 1]}),
        (plot.posteriors, {"data": FRAMES}),
        (plot.densities, {"data": FRAMES}),
        (plot.densities, {"features": 1}),
        (plot.transitions, {}),
    ],
)
def test_names_stay_text(ax, draw, options):
    names = [r"_cost in $ or \bad{ $", "$a_b_c$"]  # each would be an error as mathtext
    draw(MODEL.replace(feature_names=names), ax=ax, state_names=names, **options)
    ax.figure.canvas.draw()
    assert set(names) <= {text.get_text() for text in ax.figure.findobj(matplotlib.text.Text)}


@pytest.mark.parametrize(
    ("draw", "options", "message"),
    [
        (plot.states, {"features": "z"}, r"'z' is not one of the features; they are \['x', 'y'\]"),
        (plot.states, {"features": 2}, "the last feature is 1"),
        (plot.states, {"sequence": 1}, "the last one is 0"),
        (plot.states, {"span": (500, 600)}, "none of the 120 frames"),
        (plot.posteriors, {"time": [1, 2]}, "time has 2 entries for 120 frames"),
        (plot.posteriors, {"state_names": ["a"]}, "1 names for 2 states"),
        (plot.densities, {"features": [0, "x"]}, "two different ones"),
    ],
)
def test_wrong_arguments_are_named_before_anything_is_drawn(ax, draw, options, message):
    with pytest.raises(ValueError, match=message):
        draw(MODEL, FRAMES, ax=ax, **options)
    assert not ax.has_data()


def test_without_axes_each_call_makes_a_figure():
    matplotlib.use("agg")
    from matplotlib import pyplot

    try:
        assert plot.transitions(MODEL).figure is not plot.states(MODEL, FRAMES[:1]).figure
    finally:
        pyplot.close("all")
