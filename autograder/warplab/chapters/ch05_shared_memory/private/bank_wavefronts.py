"""Count the wavefronts."""

import numpy as np

from warplab.judge import (
    Case,
    PythonExercise,
    Suspect,
)
from warplab.judge.draws import odd

BANKS = 32


def _wavefronts(addresses: list[int], word_bytes: int = 4, broadcast: bool = True) -> int:
    """The right count by default; each argument can put one usual mistake into it."""
    words = np.array(addresses, np.int64) // word_bytes
    return int(np.bincount((np.unique(words) if broadcast else words) % BANKS).max())


def _queues(addresses: list[int], unit: int = 4) -> np.ndarray:
    """How many different pieces of `unit` bytes each bank is asked for."""
    return np.bincount(np.unique(np.array(addresses) // unit) * unit // 4 % BANKS)


def _wavefront_cases(rng: np.random.Generator) -> list[Case]:
    lanes = np.arange(32)
    start = 4 * int(rng.integers(1, 200))
    groups = {
        "lanes that want different words": [
            4 * lanes,
            start + 8 * lanes,
            start + 4 * odd(rng, 3, 60) * lanes,
            start + 4 * 8 * odd(rng, 3, 9) * lanes,
            start + 128 * lanes[: odd(rng, 9, 30)],
            4 * rng.choice(1024, 32, replace=False),
            np.array([start]),
            *(start + 128 * lanes[: rng.integers(2, 33)] for _ in range(4)),
            start + 128 * lanes,
            start + 64 * lanes,
            np.array([0, 4, 124, 252]),  # only in the last bank
            np.r_[4 * lanes[:-1], 128],  # only the last lane
            np.r_[128 * 300, 4 * lanes[:-1]],  # only the first
        ],
        "lanes that share words": [
            start + 0 * lanes,
            start + lanes,
            start + 2 * lanes,
            start + 128 * (lanes // 8),
            32 * rng.integers(0, 24, 32) + rng.integers(0, 4, 32),
            np.array([0, 3, 128, 131]),
            np.array([124, 127, 252]),
            np.array([3, 4, 131, 256]),
            start + 128 * (lanes % 3),
        ],
    }
    return [
        Case({"addresses": each.tolist()}, group=name) for name, listed in groups.items() for each in listed
    ]


BANK_WAVEFRONTS = PythonExercise(
    name="bank_wavefronts",
    title="Count the wavefronts",
    points=2,
    reference=_wavefronts,
    cases=_wavefront_cases,
    credit={"lanes that want different words": 0.5, "lanes that share words": 0.5},
    forbidden_copies=("warplab.figures.lanes", "warplab.sim.memory.patterns"),
    suspects=(
        Suspect(
            "bytes-not-words",
            "You took the bank from the byte address. Banks hold words of four bytes: divide first.",
            lambda addresses: _wavefronts(addresses, word_bytes=1),
        ),
        Suspect(
            "no-broadcast",
            "You counted the lanes in each bank. Lanes that want the same word are served together, so count "
            "each bank's different words.",
            lambda addresses: _wavefronts(addresses, broadcast=False),
        ),
        Suspect(
            "conflicts-not-wavefronts",
            "That is the number of conflicts, the wavefronts beyond the first. Count the first as well.",
            lambda addresses: _wavefronts(addresses) - 1,
        ),
        Suspect(
            "addresses-not-words",
            "You count each bank's different addresses. Bytes of one word are served together.",
            lambda addresses: int(_queues(addresses, unit=1).max()),
        ),
        Suspect(
            "conflicts-added",
            "You add up the conflicts of all the banks. Banks work at the same time, so the busiest decides.",
            lambda addresses: 1 + int((_queues(addresses) - 1).clip(0).sum()),
        ),
        Suspect(
            "banks-counted",
            "That is the number of banks in use. Different banks are served in the same wavefront.",
            lambda addresses: np.count_nonzero(_queues(addresses)),
        ),
        Suspect(
            "rows-counted",
            "You count the rows of 128 bytes that are touched. In one wavefront, each bank may serve a "
            "different row.",
            lambda addresses: len({address // 128 for address in addresses}),
        ),
    ),
)
