"""Pictures of models, decoded series and fits, on matplotlib.

Each function draws on `ax`, or on a new figure, and returns the axes. A state has the same colour
in every picture.

Examples
--------
>>> import mhmm
>>> from matplotlib.figure import Figure
>>> model = mhmm.Model([1, 0], [[0.9, 0.1], [0.1, 0.9]], [[1], [1]], [[[0]], [[5]]], [[1], [1]])
>>> frames, _ = model.sample(200, seed=0)
>>> top, bottom = Figure().subplots(2, sharex=True)
>>> states(model, frames, ax=top) is top and posteriors(model, frames, ax=bottom) is bottom
True
"""

from mhmm._extras import needs_extra

with needs_extra("plot"):
    from mhmm.plot._densities import densities
    from mhmm.plot._fits import convergence, selection
    from mhmm.plot._series import posteriors, states
    from mhmm.plot._transitions import transitions

__all__ = ["convergence", "densities", "posteriors", "selection", "states", "transitions"]
