"""Flag faults in a machine's sensor readings, with a model of its normal running.

`frame_scores` is log p(reading | earlier readings). It is low for a strange reading, and also for
an ordinary one that comes out of turn, which no limit on the values would catch.
"""

import numpy as np

import mhmm

# The machine goes from idle to heating to working, and back. A reading is (amperes, degrees).
machine = mhmm.Model(
    start=[1, 0, 0],
    transitions=[[0.95, 0.05, 0], [0, 0.9, 0.1], [0.04, 0, 0.96]],
    weights=[[1], [1], [1]],
    means=[[[1, 25]], [[12, 50]], [[6, 70]]],
    covariances=[[[0.04, 4]], [[0.25, 9]], [[0.25, 4]]],
)
(training, held_out, today), (_, _, phases) = machine.sample([20_000, 5_000, 1_000], seed=0)

model = mhmm.fit(training, n_states=3).model
# The threshold comes from normal readings that the fit has not seen: 1 false alarm in 1,000.
threshold = np.quantile(model.frame_scores(held_out), 0.001)

idle, working = np.flatnonzero(phases == 0), np.flatnonzero(phases == 2)
faults = {int(working[50]): "overheating", int(idle[100]): "working with no heating first"}
today[working[50], 1] += 15
today[idle[100]] = [6, 70]
today[900:905, 1] = np.nan  # a sensor that drops out is no alarm

scores = model.frame_scores(today)
alarms = np.flatnonzero(scores < threshold)

print(f"Threshold {threshold:.1f}; median score {np.median(scores):.1f}")
for frame in alarms:
    print(f"Reading {frame:3} scores {scores[frame]:6.1f}: {faults.get(frame, 'no planted fault')}")
