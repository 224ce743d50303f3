"""hmmlearn's Gaussian models on mhmm's engine: write `from mhmm import hmm`.

Examples
--------
>>> from mhmm import hmm
>>> X = [[0.1], [-0.2], [0.3], [0.0], [5.1], [4.8], [5.3], [4.9]]
>>> model = hmm.GaussianHMM(n_components=2, random_state=0).fit(X)
>>> model.means_[model.predict([[0.0], [5.0]]), 0].round()
array([0., 5.])
"""

from mhmm.hmm._gaussian import GaussianHMM
from mhmm.hmm._gmm import GMMHMM
from mhmm.hmm._monitor import ConvergenceMonitor

__all__ = ["GMMHMM", "ConvergenceMonitor", "GaussianHMM"]
