"""The functions of the MATLAB HMM toolbox and GMM.m, under their own names.

Features come first: with O features, Q states, M components and T frames, data is (O, T), `mu` is
(O, Q, M) and `Sigma` is (O, O, Q, M). Options are keywords in any letter case, results have their
full rank, and states count from 0. What `scipy.io.loadmat` returns goes in as it is.

Examples
--------
>>> data = [[0.1, -0.2, 0.1, 5.2, 4.9, 4.9]]
>>> start = [1, 0], mk_leftright_transmat(2, 0.5), [[1, 4]], 1
>>> LL, prior, transmat, mu, Sigma, mixmat = mhmm_em(data, *start, verbose=0)
>>> viterbi_path(prior, transmat, mixgauss_prob(data, mu, Sigma, mixmat)[0])
array([0, 0, 0, 1, 1, 1])
"""

from mhmm.matlab._conversion import from_model, sequences_from_toolbox, to_model
from mhmm.matlab._inference import mhmm_logprob, mhmm_sample, mixgauss_prob
from mhmm.matlab._mixtures import mixgauss_em
from mhmm.matlab._probabilities import mk_leftright_transmat, mk_stochastic, normalise
from mhmm.matlab._raw_sums import mixgauss_Mstep
from mhmm.matlab._recursions import fixed_lag_smoother, fwdback, viterbi_path
from mhmm.matlab._starts import mixgauss_init
from mhmm.matlab._training import em_converged, mhmm_em
from mhmm.matlab._two_groups import GMM

__all__ = [
    "GMM",
    "em_converged",
    "fixed_lag_smoother",
    "from_model",
    "fwdback",
    "mhmm_em",
    "mhmm_logprob",
    "mhmm_sample",
    "mixgauss_Mstep",
    "mixgauss_em",
    "mixgauss_init",
    "mixgauss_prob",
    "mk_leftright_transmat",
    "mk_stochastic",
    "normalise",
    "sequences_from_toolbox",
    "to_model",
    "viterbi_path",
]
