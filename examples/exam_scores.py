"""Split exam scores into a leading and a following group, with the toolbox's `GMM`."""

import numpy as np

from mhmm.matlab import GMM

rng = np.random.default_rng(0)
scores = np.concatenate([rng.normal(82, 6, 120), rng.normal(58, 10, 280)]).round().clip(0, 100)

# The start is a weight, a mean and a standard deviation for each group, the leading one first.
start = [0.5, 85, 10, 0.5, 50, 10]
marks = np.arange(50, 101)
leading, following, weights, means, sds = GMM(marks, scores, start)
cut = marks[np.argmax(leading > following)]

for name, weight, mean, sd in zip(["Leading", "Following"], weights, means, sds, strict=True):
    print(f"{name:>9}: {weight:.0%} of the students, mean {mean:.1f}, standard deviation {sd:.1f}")
print(f"From a score of {cut}, a student more likely belongs to the leading group")
