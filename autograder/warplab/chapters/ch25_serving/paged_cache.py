"""The kernels that write and read the paged KV cache."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from warplab.chapters.ch25_serving import kernel_models as models
from warplab.chapters.ch25_serving.conditions import vectorised
from warplab.chapters.ch25_serving.kernel_models import HEAD, PAGE
from warplab.chapters.ch25_serving.rescaling import NOT_RESCALED
from warplab.chapters.ch25_serving.sizes import CACHE, MOST_SPLITS, ROWS
from warplab.chapters.common.suspects import but
from warplab.judge import (
    FP16,
    Case,
    CudaExercise,
    Input,
    Limits,
    Output,
    Speed,
    Suspect,
    Symptom,
    Values,
    Within,
    Workload,
    sides,
)
from warplab.judge.draws import Edge, Random, signed, uniform
from warplab.judge.spec import Array

CACHE_SIZES = "int m, int kv_heads, int group, int width"
APPENDING = (
    "const float* cosines, const float* sines, const int* tables, const int* positions, half* q, half* keys, "
    "half* values"
)


def _pool(v: Values) -> tuple[int, ...]:
    return v.m * v.width + 1, v.kv_heads, PAGE, HEAD


def _queries(v: Values) -> tuple[int, ...]:
    return v.m, v.kv_heads * v.group, HEAD


def _shuffled_pages(random: Random, shape: tuple[int, ...], v: Values) -> Any:
    return random.uniform(0, 1, (_pool(v)[0],)).argsort()[: shape[0] * shape[1]].reshape(shape)


def _positions(random: Random, shape: tuple[int, ...], v: Values) -> Any:
    """The middle of the last page; a page's first slot; a full table; a first token; and then any."""
    last = v.width * PAGE - 1
    if hasattr(v, "full"):
        return random.xp.full(shape, last)
    positions = random.integers(0, last + 1, shape)
    for row, position in enumerate([last - 5, v.width // 2 * PAGE, last, 0][: shape[0]]):
        positions[row] = position
    return positions


def unused_entries(v: Values) -> dict[str, Any]:
    return {"tables": v.xp.where(v.xp.arange(v.width) * PAGE <= v.positions[:, None], v.tables, -1)}


_PLACES = {"tables": Input(("m", "width"), _shuffled_pages), "positions": Input(("m",), _positions)}


def appending_arrays(tolerance: Callable[[str], Within]) -> dict[str, Array]:
    angles = Input(lambda v: (v.width * PAGE, HEAD // 2), uniform(-1, 1))
    return {
        "cosines": angles,
        "sines": angles,
        **_PLACES,
        "q": Output(_queries, tolerance("q")),
        "keys": Output(_pool, tolerance("keys"), signed),
        "values": Output(_pool, tolerance("values"), signed),
    }


def rope_suspects(qkv: Callable[[Values], Any]) -> tuple[Suspect, ...]:
    def suspect(code: str, message: str, change: Callable[[Values], Values] = but, **slip: Any) -> Suspect:
        return Suspect(code, message, lambda v: models.rope_append(change(v), qkv(v), **slip))

    def by_slot(v: Values) -> Values:
        slots = np.arange(len(v.sines)) % PAGE
        return but(v, cosines=v.cosines[slots], sines=v.sines[slots])

    return (
        suspect(
            "neighbours-paired",
            "You rotate neighbouring numbers together. In this model, number i is paired with number i + 32.",
            neighbours=True,
        ),
        suspect(
            "rotated-backwards",
            "The pairs turn the wrong way. The first of a pair becomes a cos - b sin.",
            lambda v: but(v, sines=-v.sines),
        ),
        suspect("values-rotated", "The values are rotated too. Only queries and keys are.", turned="qkv"),
        suspect("keys-not-rotated", "The keys must be rotated before they are stored.", turned="q"),
        suspect("queries-not-rotated", "The queries must be rotated, as the keys are.", turned="k"),
        suspect(
            "angle-of-the-slot",
            "The angle comes from the token's slot in its page. It must come from its position.",
            by_slot,
        ),
        suspect(
            "table-ignored",
            "You use position / PAGE as the page. That is the entry of the row's table that names the page.",
            lambda v: but(v, tables=np.tile(np.arange(v.width), (v.m, 1))),
        ),
        suspect(
            "page-layout",
            "You lay a page out as slots x KV heads. It is KV heads x slots: a head's tokens are together.",
            slot_major=True,
        ),
    )


def cache_case(m: int, kv_heads: int, group: int, width: int, **more: Any) -> Case:
    return Case({"m": m, "kv_heads": kv_heads, "group": group, "width": width, **more})


ROPE_APPEND = CudaExercise(
    name="rope_append",
    title="RoPE, and append to the cache",
    points=3,
    functions=(f"rope_append(const float* qkv, {APPENDING}, {CACHE_SIZES})",),
    arrays={
        "qkv": Input(lambda v: (v.m, v.kv_heads * (v.group + 2), HEAD)),
        **appending_arrays(lambda name: Within(8, scale=lambda v: 2.0)),
    },
    reference=lambda v: models.rope_append(v, v.qkv),
    derived=unused_entries,
    cases=lambda rng: [
        cache_case(*sizes) for sizes in [(1, 1, 1, 1), (1, 1, 2, 3), (2, 2, 1, 2), (4, 3, 3, 3), (5, 2, 4, 5)]
    ],
    limits=Limits(ROWS | CACHE, all_read=("qkv",)),
    suspects=rope_suspects(lambda v: v.qkv),
)


def _score_size(v: Values) -> Any:
    """What rounding the query, or the weights, to FP16 acts on. No key or value is larger than 1."""
    return 1 + ((v.q**2).sum(axis=2, keepdims=True) / HEAD) ** 0.5


def _attention_cases(rng: np.random.Generator) -> list[Case]:
    def case(m: int, kv_heads: int, group: int, width: int, splits: int, **draws: Edge) -> Case:
        return replace(cache_case(m, kv_heads, group, width, splits=splits), draws=draws)

    return [
        case(1, 1, 1, 1, 1),
        case(1, 2, 2, 3, 1),
        case(4, 1, 1, 5, 3),
        case(1, 1, 2, 4, 1, q=Edge("large enough for scores above 100", uniform(-150, 150))),
        case(2, 1, 1, 2, 1, q=Edge("large", uniform(40, 50)), keys=Edge("negative", uniform(-1, -0.5))),
        case(1, 1, 8, 37, 1),
        case(3, 3, 3, 11, 2),
    ]


def _attention_suspect(code: str, message: str, slip: Callable[[Values], dict[str, Any]]) -> Suspect:
    return Suspect(code, message, lambda v: models.attend(v, **slip(v)))


def _with_log_sums(change: Callable[[Any], Any]) -> Callable[[Values], dict[str, Any]]:
    return lambda v: {"log_sums": change(models.attend(v)["log_sums"])}


def _peak_from_zero(v: Values, parts: np.ndarray) -> str | None:
    if v.keys.max() < 0 < v.q.min() and not np.nan_to_num(parts).any():
        return "Every score is far below 0, and every weight has vanished. Start the peak at -INFINITY."
    return None


ATTEND_SPLIT = CudaExercise(
    name="attend_split",
    title="Split-KV decode attention",
    points=6,
    functions=(
        "attend_split(const half* q, const half* keys, const half* values, const int* tables, "
        f"const int* positions, half* parts, float* log_sums, {CACHE_SIZES}, int splits)",
    ),
    arrays={
        "q": Input(_queries, uniform(-4, 4)),
        "keys": Input(_pool, uniform(-1, 1)),
        "values": Input(_pool, uniform(-1, 1)),
        **_PLACES,
        "parts": Output(
            lambda v: (*_queries(v)[:2], v.splits, HEAD),
            Within(3, FP16, lambda v: _score_size(v)[..., None]),
            symptoms=(Symptom("maximum-from-zero", _peak_from_zero), *NOT_RESCALED),
        ),
        "log_sums": Output(lambda v: (*_queries(v)[:2], v.splits), Within(6, FP16, _score_size)),
    },
    reference=models.attend,
    derived=unused_entries,
    cases=_attention_cases,
    limits=Limits(ROWS | CACHE | sides("splits", most=MOST_SPLITS)),
    suspects=(
        _attention_suspect(
            "scores-not-scaled",
            "The scores are not divided by the square root of 64.",
            lambda v: {"scale": 1},
        ),
        _attention_suspect(
            "own-token-missed",
            "The token does not attend to itself. A row at position p has p + 1 keys.",
            lambda v: {"seen": v.positions},
        ),
        _attention_suspect(
            "one-token-too-many",
            "One slot after the row's position is counted. A row at position p has keys 0 to p.",
            lambda v: {"seen": v.positions + 2},
        ),
        _attention_suspect(
            "last-page-not-masked",
            "All 16 slots of the last page are counted. Those after the row's position hold old data.",
            lambda v: {"seen": (v.positions // PAGE + 1) * PAGE},
        ),
        _attention_suspect(
            "last-page-missed",
            "The last page is left out when it is not full. Round the number of pages up.",
            lambda v: {"seen": (v.positions + 1) // PAGE * PAGE},
        ),
        _attention_suspect(
            "wrong-kv-head",
            "Query head i uses KV head i % kv_heads. A group's heads are neighbours, so it needs i / group.",
            lambda v: {"by_remainder": True},
        ),
        _attention_suspect(
            "splits-in-runs",
            "Your splits are runs of neighbouring entries. Split s must take s, s + splits, and so on.",
            lambda v: {"in_turn": False},
        ),
        Suspect(
            "table-ignored",
            "You use an entry's number as its page. The page is what the row's table holds at that entry.",
            lambda v: models.attend(but(v, tables=np.tile(np.arange(v.width), (v.m, 1)))),
        ),
        Suspect(
            "log-base-two",
            "log_sums holds logarithms to base 2. Multiply them by ln 2.",
            _with_log_sums(lambda sums: sums / np.log(2)),
        ),
        Suspect(
            "empty-split",
            "A split with no keys has a sum of 0, so its log_sums must be -INFINITY.",
            _with_log_sums(lambda sums: np.where(sums > -np.inf, sums, 0)),
        ),
        Suspect(
            "empty-split",
            "A split with no keys divides 0 by 0. Store zeros in its parts.",
            lambda v: {
                "parts": np.where(
                    (right := models.attend(v))["log_sums"][..., None] > -np.inf, right["parts"], np.nan
                )
            },
        ),
    ),
    workload=Workload(
        cache_case(32, 8, 4, 512, splits=8, full=True),
        bytes=lambda v: 4.0 * v.m * v.width * v.kv_heads * PAGE * HEAD,
        flops=lambda v: 4.0 * v.m * v.width * v.kv_heads * PAGE * HEAD * v.group,
    ),
    speed=Speed(
        5,
        "Load each key and value once for the whole group of query heads, 16 bytes at a time, with a whole "
        "page in flight for each warp. Rescale the sums once for each page, not for each key.",
        ((0.7, 1.0), (0.4, 0.5)),
        conditions=(vectorised(6, "a key or a value"),),
    ),
)


def _some_empty(random: Random, shape: tuple[int, ...], v: Values) -> Any:
    log_sums = random.uniform(98, 102, shape)
    log_sums[::2, 1 + shape[1] // 2 :] = -np.inf
    return log_sums


MERGE_SPLITS = CudaExercise(
    name="merge_splits",
    title="Merge the splits",
    functions=("merge_splits(const half* parts, const float* log_sums, half* out, int rows, int splits)",),
    arrays={
        "parts": Input(("rows", "splits", HEAD)),
        "log_sums": Input(("rows", "splits"), _some_empty),
        "out": Output(("rows", HEAD), Within(64, scale=lambda v: 1.0)),
    },
    reference=models.merge,
    cases=lambda rng: [Case({"rows": rows, "splits": splits}) for rows, splits in [(1, 1), (2, 3), (9, 8)]],
    limits=Limits(sides("rows", most=2048) | sides("splits", most=MOST_SPLITS)),
)
