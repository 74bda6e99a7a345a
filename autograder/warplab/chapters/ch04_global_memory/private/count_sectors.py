"""Two counts: the sectors that a request moves, and the warps that an SM holds."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from warplab.judge import (
    Case,
    PythonExercise,
    Suspect,
)
from warplab.judge.draws import odd

SECTOR = 32  # bytes
LANES = 32
REGISTERS = 65536  # in an SM


class Request(NamedTuple):
    sectors: int
    wanted: int


def _sectors_touched(addresses: list[int | None], width: int) -> int:
    spans = [np.arange(at, at + width) for at in addresses if at is not None]
    return len(np.unique(np.array(spans, np.int64) // SECTOR))


def _sector_cases(rng: np.random.Generator) -> list[Case]:
    base = 256 * int(rng.integers(1, 40))
    lanes = np.arange(LANES)
    whole_warps = [
        (4 * lanes, 4),
        (4 * lanes + 4 * int(rng.integers(1, 8)), 4),
        (8 * lanes, 4),
        (0 * lanes + 12, 4),
        (4 * rng.permutation(LANES), 4),
        (4 * odd(rng, 8, 100) * lanes, 4),
        (lanes, 1),
        (16 * lanes + 16, 16),
        (4 * rng.integers(0, 200, LANES), 4),
        (2 * lanes[::-1] + 2, 2),
        (31 * lanes, 1),
        (33 * lanes, 1),
        (2**40 + 32 * lanes, 8),
    ]
    requests: list[tuple[list[int | None], int]] = [((base + at).tolist(), w) for at, w in whole_warps]
    for active in (odd(rng, 9, 23), 0):
        requests.append(([4 * lane if lane < active else None for lane in range(LANES)], 4))
    requests.append(([None] * (LANES - 1) + [base + 31], 1))
    requests.append(([None if lane % 3 == 0 else base + 32 * lane for lane in range(LANES)], 16))
    requests.append(([0, *(base + 4 * lanes[1:]).tolist()], 4))
    return [Case({"addresses": addresses, "width": width}) for addresses, width in requests]


def _request_cost(sectors: Callable[[list[int], int], int]) -> Callable[..., Request]:
    def cost(addresses: list[int | None], width: int) -> Request:
        active = [at for at in addresses if at is not None]
        return Request(sectors(active, width), np.unique(active).size * width)

    return cost


_true_cost = _request_cost(lambda active, width: _sectors_touched(list(active), width))


COUNT_SECTORS = PythonExercise(
    name="count_sectors",
    title="Predict the sectors",
    points=2,
    reference=_true_cost,
    cases=_sector_cases,
    forbidden_copies=("warplab.figures.lanes", "warplab.sim.memory.patterns"),
    suspects=(
        Suspect(
            "boundaries-ignored",
            "You count the sectors that these bytes would fill if they were packed from a boundary. Sectors "
            "lie at fixed multiples of 32, so find the one that each address falls in.",
            _request_cost(lambda active, width: -(-len(set(active)) * width // SECTOR)),
        ),
        Suspect(
            "gaps-counted",
            "You count every sector from the lowest address to the highest. Those in between that no lane "
            "touches are not moved.",
            _request_cost(lambda active, width: max(active) // SECTOR - min(active) // SECTOR + 1),
        ),
        Suspect(
            "repeats-counted",
            "The sectors are right, but bytes that several lanes want travel once, and count once.",
            lambda addresses, width: (
                _sectors_touched(addresses, width),
                width * (LANES - addresses.count(None)),
            ),
        ),
        Suspect(
            "address-zero-dropped",
            "You leave out the lane whose address is 0. Python counts 0 as false, so test with `is None`.",
            lambda addresses, width: _true_cost([at or None for at in addresses], width),
        ),
        Suspect(
            "lines-for-sectors",
            "You count pieces of 128 bytes. A sector has 32.",
            _request_cost(lambda active, width: len({at // 128 for at in active})),
        ),
        Suspect(
            "one-byte-too-far",
            "You count the sector of the byte after each lane's last. A lane's bytes end at address + "
            "width - 1.",
            _request_cost(
                lambda active, width: len({(at + by) // SECTOR for at in active for by in (0, width)})
            ),
        ),
        Suspect(
            "sector-for-each-lane",
            "You count a sector for every lane. One that several lanes touch is moved once.",
            _request_cost(lambda active, width: len(active)),
        ),
        Suspect(
            "addresses-for-bytes",
            "The sectors are right, but `wanted` counts addresses. Each stands for `width` bytes.",
            lambda addresses, width: (_sectors_touched(addresses, width), len(set(addresses) - {None})),
        ),
        Suspect(
            "idle-lanes-counted",
            "You treat None as address 0. Such a lane reads nothing.",
            lambda addresses, width: _true_cost([at or 0 for at in addresses], width),
        ),
    ),
)


def _resident(
    whole_warps: bool = True,
    idle_registers: bool = True,
    register_unit: int = 8,
    block_limit: bool = True,
    whole_blocks: bool = True,
) -> Callable[[int, int, int, dict[str, int]], int]:
    """The right count by default; each argument can put one usual mistake into it."""

    def count(threads: int, registers: int, shared: int, sm: dict[str, int]) -> int:
        warps = len(range(0, threads, LANES))
        charged = LANES * warps if whole_warps else threads
        held = register_unit * len(range(0, registers, register_unit))
        needs = np.array(
            [charged / LANES, block_limit, (charged if idle_registers else threads) * held, shared]
        )
        room = np.array([sm["warps"], sm["blocks"], sm["registers"], sm["shared"]])
        step = 1 if whole_blocks else warps
        blocks = next(n for n in itertools.count() if ((n + 1) * needs > room * step).any())
        return blocks * warps // step

    return count


def _resident_cases(rng: np.random.Generator) -> list[Case]:
    t4 = {"warps": 32, "blocks": 16, "registers": REGISTERS, "shared": 64 * 1024}
    h200 = {"warps": 64, "blocks": 32, "registers": REGISTERS, "shared": 228 * 1024}
    launches = [
        (256, 32, 0, t4),
        (32, 16, 0, t4),
        (256, 128, 0, h200),
        (768, 32, 0, t4),
        (128, 32, 1024 * int(rng.integers(17, 22)), t4),
        (odd(rng, 97, 104), 24, 0, h200),
        (odd(rng, 65, 72), 64, 0, h200),  # the idle lanes' registers decide
        (128, int(rng.integers(81, 85)), 0, h200),
        (1024, 8 * int(rng.integers(9, 20)), 0, h200),
        (256, 40, 1024 * int(rng.integers(2, 20)), h200),
        (1, 1, 1, t4),
        *((32, 16, 65536 // int(rng.integers(2, 16)), t4) for _ in range(4)),
        (33, 33, 0, h200),
        (160, 33, 0, h200),
        (96, 47, 0, h200),
        (1024, 64, 0, t4),  # each of these fills one limit exactly, or is one beyond that
        (1024, 65, 0, t4),
        (128, 32, 16 * 1024, t4),
        (128, 32, 16 * 1024 + 1, t4),
        (32, 255, 64 * 1024, t4),
        (32, 255, 64 * 1024 + 1, t4),
        (32, 64, 0, {"warps": 96, "blocks": 90, "registers": 2048 * int(rng.integers(50, 90)), "shared": 1}),
        (32, 64, 0, {"warps": 96, "blocks": 90, "registers": 2048 * 40 - 1, "shared": 1}),
    ]
    return [Case(dict(zip(("threads", "registers", "shared", "sm"), each, strict=True))) for each in launches]


def _unlimited(limit: str, threads: int, registers: int, shared: int, sm: dict[str, int]) -> int:
    return _resident()(threads, registers, shared, sm | {limit: 2**40})


RESIDENT_WARPS = PythonExercise(
    name="resident_warps",
    title="An occupancy calculator",
    points=2,
    reference=_resident(),
    cases=_resident_cases,
    suspects=(
        Suspect(
            "block-limit-missed",
            "These blocks are so small that the SM runs out of block slots before anything else.",
            _resident(block_limit=False),
        ),
        Suspect(
            "part-of-a-block",
            "You let the SM hold part of a block. Find how many whole blocks fit, then count their warps.",
            _resident(whole_blocks=False),
        ),
        Suspect(
            "part-of-a-warp",
            "A warp with idle lanes still takes a whole warp slot and registers. Round the block up to "
            "whole warps first.",
            _resident(whole_warps=False),
        ),
        Suspect(
            "part-of-a-warp",
            "The idle lanes of a block's last warp are given registers too. Count them for whole warps.",
            _resident(idle_registers=False),
        ),
        Suspect(
            "registers-not-rounded",
            "A thread's registers are allocated in eights, so round their number up before you divide.",
            _resident(register_unit=1),
        ),
        Suspect(
            "blocks-for-warps",
            "That is the number of blocks that fit. Return the number of warps in them.",
            lambda threads, *rest: _resident()(threads, *rest) // -(-threads // LANES),
        ),
        Suspect(
            "shared-limit-missed",
            "These blocks would need more shared memory than the SM has.",
            functools.partial(_unlimited, "shared"),
        ),
        Suspect(
            "register-limit-missed",
            "These blocks would need more registers than the SM has. `registers` is for each thread.",
            functools.partial(_unlimited, "registers"),
        ),
        Suspect(
            "warp-limit-missed",
            "That is more warps than the SM has slots for.",
            functools.partial(_unlimited, "warps"),
        ),
        Suspect(
            "registers-rounded-wrongly",
            "You round a thread's registers down to a multiple of eight. Round them up.",
            lambda threads, registers, *rest: _resident()(threads, registers // 8 * 8, *rest),
        ),
        Suspect(
            "registers-rounded-wrongly",
            "You add eight registers to a number that is already a multiple of eight. It needs no rounding.",
            lambda threads, registers, *rest: _resident()(threads, registers + 1, *rest),
        ),
        Suspect(
            "part-of-a-warp",
            "You drop a block's last, partly filled warp. Round up.",
            lambda threads, *rest: _resident()(threads // LANES * LANES, *rest),
        ),
    ),
)
