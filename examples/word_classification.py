"""Recognise words from sequences of different lengths, with one left-right model per word.

Each synthetic word is three sounds, spoken at varying speed. "cat", "act" and "tack" share their
sounds, so only the order in time tells them apart. Needs the `sklearn` extra.
"""

import numpy as np
from sklearn.metrics import accuracy_score, confusion_matrix
from sklearn.model_selection import train_test_split

from mhmm.classify import HMMClassifier

rng = np.random.default_rng(0)
sounds = {sound: rng.normal(size=6) for sound in "katp"}
words = {"act": "akt", "cap": "kap", "cat": "kat", "tack": "tak"}


def speak(word: str) -> np.ndarray:
    """Return (T, 6) features: each sound held for 4 to 11 frames, in noise."""
    clean = np.repeat([sounds[sound] for sound in words[word]], rng.integers(4, 12, 3), axis=0)
    return clean + rng.normal(size=clean.shape)


labels = [word for word in words for _ in range(60)]
takes = [speak(word) for word in labels]
train, test, train_labels, test_labels = train_test_split(takes, labels, random_state=0)

classifier = HMMClassifier(n_states=3, covariance="diag", topology="left-right")
heard = classifier.fit(train, train_labels).predict(test)
accuracy = accuracy_score(test_labels, heard)

print(f"Spoken (rows) and heard (columns): {', '.join(classifier.classes_)}")
print(confusion_matrix(test_labels, heard))
print(f"Accuracy on {len(test)} new takes: {accuracy:.1%}")
