"""Follow calm and turbulent markets day by day, with no look-ahead.

The future can leak into a backtest in three ways: a model fitted on all the data; `posteriors` or
`decode`, which use later days; and acting on a day's state on that same day. So this refits each
year on the past alone, uses `filter`, and takes each day's outlook from the evening before.
"""

import numpy as np

import mhmm

YEAR = 250
WARM_UP = 4 * YEAR


def turbulence_outlook(returns: np.ndarray) -> np.ndarray:
    """Return, for each day after the warm-up, P(turbulent that day | all earlier days)."""
    outlook = []
    for new_year in range(WARM_UP, len(returns), YEAR):
        model = mhmm.fit(returns[:new_year], n_states=2).model
        turbulent = model.covariances.argmax()  # a state's number may change between fits
        evenings = model.filter(returns[: new_year + YEAR])[new_year - 1 : -1]
        outlook.append(evenings @ model.transitions[:, turbulent])
    return np.concatenate(outlook)


market = mhmm.Model(
    start=[1, 0],
    transitions=[[0.99, 0.01], [0.03, 0.97]],
    weights=[[1], [1]],
    means=[[[0.0005]], [[-0.001]]],
    covariances=[[0.007**2], [0.02**2]],
)
returns, regimes = market.sample(10 * YEAR, seed=0)
returns = returns.ravel()

outlook = turbulence_outlook(returns)
invested = outlook < 0.5
accuracy = np.mean(invested == (regimes[WARM_UP:] == 0))

print(f"Regime foreseen on {accuracy:.1%} of {len(outlook)} days")
for name, daily in ("Always in", returns[WARM_UP:]), ("In when calm", returns[WARM_UP:] * invested):
    gain, volatility = daily.mean() * YEAR, daily.std() * YEAR**0.5
    print(f"{name:>12}: {gain:6.1%} a year, with a volatility of {volatility:.1%}")
