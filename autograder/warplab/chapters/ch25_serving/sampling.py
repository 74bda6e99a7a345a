"""The kernels that end a decode step: choose a token, and move on one position."""

from dataclasses import replace
from typing import Any

import numpy as np

from warplab.chapters.ch25_serving import kernel_models as models
from warplab.chapters.ch25_serving.kernel_models import PAGE
from warplab.chapters.ch25_serving.sizes import MOST_VOCABULARY, ROWS
from warplab.chapters.common.suspects import but
from warplab.judge import Case, CudaExercise, Input, Limits, Output, Suspect, Symptom, Values, sides
from warplab.judge.draws import Random, integers, uniform

GREEDY, RANDOM = "greedy decoding", "sampling"
LIKELY = 0.004  # a token whose interval is far wider than any rounding of the sums
NEARLY_ONE = 1 - 2.0**-24
FLAT = 8.0  # a temperature that keeps hundreds of tokens, whose total then depends on the order of adding
LEVEL, LEVEL_VOCABULARY = 2.0, 64  # the temperature and size of the case whose logits are all equal


def _is_level(v: Values) -> bool:
    """Equal weights, and a power of two of them, make every sum and every share exact."""
    return bool(v.temperature == LEVEL and v.vocabulary == LEVEL_VOCABULARY)


def _logits(random: Random, shape: tuple[int, ...], v: Values) -> Any:
    """Quarters, so that no weight is close to a case's min_p. A few stand out, and the best has a tie."""
    rows, size = shape
    if _is_level(v):
        return np.zeros(shape)
    logits = random.integers(-40, -16, shape) / 4
    for row in range(rows):
        places = random.integers(1, size - 1, (14,))
        logits[row, places[:12]] = random.integers(0, 16, (12,)) / 4
        logits[row, places[12:]] = 4
        logits[row, [0, -1]] = [(-9, 5), (5, -9), (-9, -9)][row % 3]
    return logits + v.offset


def _clear_uniforms(v: Values) -> dict[str, Any]:
    """Each moves well inside the interval of a likely token. With a large min_p, two go to the ends."""
    if v.temperature == 0:
        return {}
    if v.temperature == FLAT:
        return {"uniforms": np.full(v.m, NEARLY_ONE)}
    if _is_level(v):  # exactly where two intervals meet
        return {"uniforms": np.floor(v.uniforms * v.vocabulary).clip(1, None) / v.vocabulary}
    weights = models.token_weights(v)
    shares = weights / weights.sum(axis=1, keepdims=True)
    likely, rows = shares * (shares > LIKELY), np.arange(v.m)
    chosen = models.drawn(likely, v.uniforms * likely.sum(axis=1) * 0.999)
    uniforms = shares.cumsum(axis=1)[rows, chosen] - shares[rows, chosen] * (
        0.2 + 0.6 * (v.uniforms * 97 % 1)
    )
    if v.min_p > 0.05 and v.m > 2:
        uniforms[1:3] = NEARLY_ONE, 0
    return {"uniforms": uniforms}


def _case(m: int, vocabulary: int, temperature: float, min_p: float = 0.0, offset: int = 0) -> Case:
    values = {"temperature": temperature, "min_p": min_p, "m": m, "vocabulary": vocabulary, "offset": offset}
    return Case(values, group=RANDOM if temperature else GREEDY)


def _old_total(v: Values) -> dict[str, Any]:
    total = models.token_weights(but(v, min_p=0)).sum(axis=1)
    return {"tokens": models.drawn(models.token_weights(v), v.uniforms * total)}


def _min_p_of_probabilities(v: Values) -> dict[str, Any]:
    total = models.token_weights(but(v, min_p=0)).sum(axis=1, keepdims=True)
    return models.sample(but(v, min_p=v.min_p * total))


def _chosen(v: Values, tokens: np.ndarray, of: np.ndarray) -> np.ndarray:
    return np.asarray(of[np.arange(v.m), tokens.astype(int).clip(0, v.vocabulary - 1)])


def _largest_from_zero(v: Values, tokens: np.ndarray) -> str | None:
    if v.logits.max() < 0 and len(set(tokens)) == 1:
        return "Every logit is negative, and every row got the same token. Start the maximum at -INFINITY."
    return None


def _later_of_a_tie(v: Values, tokens: np.ndarray) -> str | None:
    if v.temperature == 0 and (_chosen(v, tokens, v.logits) == v.logits.max(axis=1)).all():
        return "Two logits tie for the largest, and you choose the later. Compare their indices too."
    return None


def _dropped(v: Values, tokens: np.ndarray) -> str | None:
    if v.temperature == 0 or v.min_p == 0:
        return None
    rows = np.flatnonzero(_chosen(v, tokens, models.token_weights(v)) == 0)
    if rows.size == 0:
        return None
    cause = (
        "A weight that equals min_p is kept."
        if v.min_p == 1
        else "Whatever the rounding, store a kept token: if no running sum is above the target, the last one."
    )
    row, drawn = rows[0], v.uniforms[rows[0]]
    return f"Row {row}, with the uniform {drawn:.8g}, got token {tokens[row]:.0f}, which min_p drops. {cause}"


SAMPLE_TOKEN = CudaExercise(
    name="sample_token",
    title="Sampling",
    points=4,
    functions=(
        "sample_token(const float* logits, const float* uniforms, int* tokens, float temperature, "
        "float min_p, int m, int vocabulary)",
    ),
    arrays={
        "logits": Input(("m", "vocabulary"), _logits),
        "uniforms": Input(("m",), uniform(0, 0.999)),
        "tokens": Output(
            ("m",),
            symptoms=(
                Symptom("maximum-from-zero", _largest_from_zero),
                Symptom("last-of-a-tie", _later_of_a_tie),
                Symptom("dropped-token-chosen", _dropped),
            ),
        ),
    },
    reference=models.sample,
    derived=_clear_uniforms,
    credit={GREEDY: 0.25, RANDOM: 0.75},
    cases=lambda rng: [
        _case(6, 16, 0.0),
        _case(6, 1040, 0.0, offset=-200),
        _case(9, 9008, 0.0, 0.1),
        _case(24, 48, 1.0),
        _case(24, 48, 0.6),
        _case(24, 64, 1.0, 0.1),
        _case(12, 1040, 0.5, 0.1, offset=200),
        _case(6, 1024, 1.5, 0.06, offset=-200),
        _case(9, 48, 1.0, 1.0),
        replace(_case(6, LEVEL_VOCABULARY, LEVEL), note="all logits equal"),
        _case(32, 4096, FLAT, 0.25),
        _case(6, 5008, 1.0),
    ],
    limits=Limits(ROWS | sides("vocabulary", most=MOST_VOCABULARY, multiple=16), all_read=("logits",)),
    suspects=(
        Suspect(
            "last-of-a-tie",
            "Where logits tie for the largest, you choose the last. Choose the first.",
            lambda v: {"tokens": v.vocabulary - 1 - v.logits[:, ::-1].argmax(axis=1)},
        ),
        Suspect(
            "always-greedy",
            "You choose the most likely token even when the temperature is above 0.",
            lambda v: models.sample(but(v, temperature=0)),
        ),
        Suspect(
            "temperature-ignored",
            "The logits are not divided by the temperature.",
            lambda v: models.sample(but(v, temperature=float(v.temperature > 0))),
        ),
        Suspect(
            "temperature-multiplies",
            "The logits are multiplied by the temperature. Divide them by it.",
            lambda v: models.sample(but(v, temperature=v.temperature and 1 / v.temperature)),
        ),
        Suspect("min-p-ignored", "No token is dropped by min_p.", lambda v: models.sample(but(v, min_p=0))),
        Suspect(
            "dropped-tokens-counted",
            "The total still has the weights of the tokens that min_p dropped. Add only the kept ones.",
            _old_total,
        ),
        Suspect(
            "min-p-of-probabilities",
            "You compare min_p with a token's probability. Use its weight, which is 1 for the best.",
            _min_p_of_probabilities,
        ),
        Suspect(
            "target-not-scaled",
            "The running sum is compared with the uniform itself. Multiply that by the total weight.",
            lambda v: {"tokens": models.drawn(models.token_weights(v), v.uniforms)},
        ),
        Suspect(
            "equal-sum-chosen",
            "You stop at a running sum that equals the target. It must be greater than the target.",
            lambda v: models.sample(but(v, uniforms=v.uniforms * NEARLY_ONE)),
        ),
        Suspect(
            "first-uniform-only",
            "Every row uses uniforms[0]. Each has its own.",
            lambda v: models.sample(but(v, uniforms=np.full(v.m, v.uniforms[0]))),
        ),
    ),
)

ADVANCE_STEP = CudaExercise(
    name="advance_step",
    title="Move on one position",
    functions=(
        "advance_step(const int* tokens, const float* noise, int* history, int* positions, float* uniforms, "
        "int m)",
    ),
    arrays={
        "tokens": Input(("m",), integers(0, 49152)),
        "noise": Input(("m", PAGE), uniform(0, 1)),
        "history": Output(("m", PAGE), start=integers(0, 49152)),
        "positions": Output(("m",), start=integers(0, 8191)),
        "uniforms": Output(("m",)),
    },
    reference=models.advance,
    cases=lambda rng: [Case({"m": m}) for m in (1, 5)],
    limits=Limits(ROWS),
)
