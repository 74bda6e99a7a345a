"""Recognises an online softmax that does not rescale, from the weights that its results imply.

What such a kernel stores depends on the order in which it meets the tokens, so no Suspect can predict it.
"""

from collections.abc import Iterator

import numpy as np

from warplab.chapters.ch25_serving.kernel_models import HEAD, PAGE
from warplab.judge import Symptom, Values

MOST_TOKENS = 48  # a result's 64 numbers determine this many weights well, even in FP16
NOISE = 0.003


def _weights(v: Values, parts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray] | None]:
    """For each short split, the right weights and those that give its result. None if no weights do."""
    for row, head, split in np.ndindex(parts.shape[:3]):
        tokens = np.arange(v.positions[row] + 1)
        tokens = tokens[tokens // PAGE % v.splits == split]
        if not 2 <= len(tokens) <= MOST_TOKENS:
            continue
        places = v.tables[row, tokens // PAGE], head // v.group, tokens % PAGE
        scores, values = v.keys[places] @ v.q[row, head] / HEAD**0.5, v.values[places].T
        right = np.exp(scores - scores.max())
        found = np.linalg.lstsq(values, parts[row, head, split].astype(float))[0]
        explained = np.allclose(values @ found, parts[row, head, split], atol=NOISE)
        yield (right / right.sum(), found) if explained else None


def _overweight(v: Values, parts: np.ndarray) -> list[tuple[float, bool]]:
    """For each split: the best token's weight over its right one, and whether others weigh more than that
    allows. Empty if a split looks like some other bug."""
    if not np.isfinite(parts).all():
        return []
    splits = []
    for pair in _weights(v, parts):
        if pair is None:
            return []
        right, found = pair
        factor = found[right.argmax()] / right.max()
        excess = found - factor * right
        # Tokens after the last new peak need no rescaling. Under a wrong scale, only the best one would fit.
        in_proportion = (abs(excess) < NOISE).sum() > len(right) // 8
        if not 0 < factor < 1.02 or excess.min() < -NOISE or not in_proportion:
            return []
        splits.append((factor, bool(excess.max() > 3 * NOISE)))
    return splits


def _sums(v: Values, parts: np.ndarray) -> str | None:
    if any(uneven for _, uneven in _overweight(v, parts)):
        return (
            "Some tokens weigh too much beside the one with the highest score. When the peak rises, or two "
            "partial results are merged, multiply the old sums and their total by exp(old peak - new peak)."
        )
    return None


def _total(v: Values, parts: np.ndarray) -> str | None:
    if any(factor < 0.98 for factor, _ in _overweight(v, parts)):
        return (
            "The tokens' weights are in the right proportions, but add up to less than 1, so the total is "
            "too large. When the peak rises, multiply the total by exp(old peak - new peak), like the sums."
        )
    return None


NOT_RESCALED = Symptom("sums-not-rescaled", _sums), Symptom("total-not-rescaled", _total)
