"""Run one of an exercise's cases again, for the inspector. No mark depends on anything here.

Only the public cases are ever drawn, so nothing here can tell of a hidden one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from warplab.errors import UsageError
from warplab.judge.block_samples import near_origin, spread_out
from warplab.judge.cuda import simulated_pipeline
from warplab.judge.diagnosis import compare
from warplab.judge.draws import Random
from warplab.judge.large_cases import large_cases
from warplab.judge.large_runs import LONG_WORK, generated_buffers
from warplab.judge.pipeline import Loan, Outcome
from warplab.judge.report import Problem, Report
from warplab.judge.scoring import with_a_repeat
from warplab.judge.small_runs import SAMPLED_THREADS, in_part
from warplab.judge.spec import Case, CudaExercise, Exercise
from warplab.judge.trial import Trial, draw_cases, elements_of, shape_of
from warplab.protocol import Config, Device, Dim, Options
from warplab.sim.inspection.stopping import Request, number_of
from warplab.sim.inspection.timeline import Timeline
from warplab.sim.program import Inlining

MOST_ELEMENTS = 2**24
SEARCH_WORK = 1_000_000_000  # of the simulator's, for one run that looks for where to stop
ENDLESS_STEPS = 20_000  # enough to be well into a loop that never ends
_FAULTS = ("out-of-bounds", "misaligned", "race", "barrier", "uninitialized", "timeout", "launch", "clue")


@dataclass(frozen=True)
class Choice:
    """A case and its data."""

    case: Case
    number: int | None = None  # among the public cases, if it is one of them unchanged
    seed: int | None = None


@dataclass(frozen=True)
class Offer:
    """Where to stop, to see how a check failed."""

    choice: Choice
    kernel: str
    config: Config
    request: Request
    moment: str  # what it stops just before


def has_a_place(report: Report) -> bool:
    """Whether it names a bug at a line, or an element with a wrong value."""
    return report.part == "correctness" and bool(
        _fault(report) or (report.output_map and report.output_map.wrong)
    )


def _fault(report: Report) -> Problem | None:
    return next((problem for problem in report.problems if problem.code in _FAULTS and problem.line), None)


def blocks_around(block: Dim, config: Config, *, few: bool = False) -> list[int] | None:
    """The blocks to run beside `block`: all of them, unless the grid is huge or `few` are asked for."""
    if not few and config.padded_threads <= SAMPLED_THREADS[0]:
        return None
    others = spread_out(config) if few else near_origin(SAMPLED_THREADS[0], config)
    return sorted({*others, number_of(block, config.grid) or 0})


class Replay:
    """An answer in the simulator. The reference stands in for the `lenders` that it builds on."""

    def __init__(self, exercise: CudaExercise, source: str, lenders: Sequence[Exercise]) -> None:
        self.exercise = exercise
        self._pipeline = simulated_pipeline(exercise, source, {one.name: Loan(one, None) for one in lenders})
        self._small = with_a_repeat(draw_cases(exercise, seed=0))
        self._cases = [*self._small, *large_cases(exercise)]

    def choose(self, sizes: Mapping[str, Any], number: int | None, seed: int | None) -> Choice:
        """Case `number`, or else the largest small one, with `sizes` in place of its own."""
        exercise = self.exercise
        if number is not None and not 0 <= number < len(self._cases):
            raise UsageError(f"{exercise.name} has cases 0 to {len(self._cases) - 1}, and no case {number}.")
        case = max(self._small, key=partial(elements_of, exercise)) if number is None else self._cases[number]
        case.require_sizes(sizes, exercise.name)
        for size, value in sizes.items():
            whole = exercise.dtype(size).kind in "iu" if size in exercise.parameters else True
            if not isinstance(value, Integral if whole else Real):
                raise UsageError(f"{size} must be a {'whole ' * whole}number, not {value!r}.")
        if number is not None and {**case.values, **sizes} == dict(case.values):
            return Choice(case, number, seed)
        case = Case({**case.values, **sizes})
        sides = [side for array in exercise.arrays.values() for side in shape_of(array, case.values)]
        if min(sides, default=1) < 1 or elements_of(exercise, case) > MOST_ELEMENTS:
            raise UsageError(f"Sizes must be positive, and small enough to simulate: {case} is not.")
        return Choice(case, None, seed)

    def run(self, choice: Choice, options: Options, block: Dim = (0, 0, 0)) -> Outcome:
        """A large case runs as it does in a check: a few blocks, on inputs that repeat."""
        self._pipeline.reset()
        if choice.case.large:
            sample = options.sample or partial(blocks_around, block, few=True)
            buffers = generated_buffers(self.exercise, choice.case)
            return self._pipeline.run_own(
                choice.case, buffers, replace(options, sample=sample, work=LONG_WORK)
            )
        if len(self.exercise.launches) > 1:  # each needs all that the one before it computes
            options = in_part(options)
        elif not options.sample:
            options = replace(options, sample=partial(blocks_around, block))
        return self._pipeline.run(self._trial(choice), options)

    def _trial(self, choice: Choice) -> Trial:
        """A check draws all its cases from one stream, in order. Runs that explain have a stream each."""
        if choice.seed is None:
            return Trial.draw(self.exercise, choice.case, Random(0))
        random = Random(choice.seed + 1)
        for earlier in self._small[: choice.number or 0]:
            Trial.draw(self.exercise, earlier, random)
        return Trial.draw(self.exercise, choice.case, random)

    def offer(self, report: Report) -> Offer | None:
        """None unless a run shows the report's bug, or its wrong element, once more."""
        fault = _fault(report)
        for choice in self._candidates(report):
            if fault and (found := self._at_fault(choice, fault)):
                return found
            if report.output_map and report.output_map.wrong and (found := self._at_store(choice, report)):
                return found
        return None

    def _candidates(self, report: Report) -> Iterator[Choice]:
        numbers = [number for number, case in enumerate(self._cases) if str(case) == report.case]
        for number in numbers:
            case = self._cases[number]
            yield Choice(case, number, None if case.large else report.seed)
        if numbers and report.output_map and not self._cases[numbers[0]].large:
            yield Choice(self._cases[numbers[0]], numbers[0])

    def _follow(
        self, choice: Choice, options: Options, element: tuple[str, int] | None = None
    ) -> tuple[list[Timeline], Outcome]:
        timelines: list[Timeline] = []

        def probes(kernel: str, _: Device) -> Inlining:
            timelines.append(Timeline(kernel, element))
            return timelines[-1].inliner

        return timelines, self.run(choice, replace(options, count=False, probes=probes))

    def _at_fault(self, choice: Choice, fault: Problem) -> Offer | None:
        options = Options(clues=fault.code == "clue", work=SEARCH_WORK)
        timelines, outcome = self._follow(
            choice, Options(steps=ENDLESS_STEPS) if fault.code == "timeout" else options
        )
        for finding in outcome.findings:
            if timelines and (finding.kind, finding.line) == (fault.code, fault.line):
                last = timelines[-1]
                if last.config and (request := last.before_finding(finding)):
                    return Offer(
                        choice, last.kernel, last.config, request, f"this happens at line {fault.line}"
                    )
                if last.config and (request := last.first_arrival(finding)):
                    return Offer(
                        choice, last.kernel, last.config, request, f"this thread first runs line {fault.line}"
                    )
        return None

    def _at_store(self, choice: Choice, report: Report) -> Offer | None:
        assert report.output_map
        if choice.case.large:
            return None
        name, element = report.output_map.name, report.output_map.example.partition(" ")[0]
        index = [int(part.rstrip("]")) for part in element.split("[")[1:]]
        byte = int(np.ravel_multi_index(index, report.output_map.shape)) * self.exercise.dtype(name).itemsize
        timelines, outcome = self._follow(choice, Options(work=SEARCH_WORK), (name, byte))
        again = compare(self._trial(choice), outcome.arrays, suspects=()) if outcome.finished else None
        if not (again and again.output_map and _wanted(again.output_map.example, report.output_map.example)):
            return None
        for timeline in reversed(timelines):
            if timeline.config and (request := timeline.before_store()):
                return Offer(choice, timeline.kernel, timeline.config, request, f"{element} is stored")
        return None


def _wanted(one: str, other: str) -> bool:
    """Whether two examples name one element and one right value. The wrong one's last bits may differ."""
    first, second = one.split(), other.split()
    return (first[0], first[-1]) == (second[0], second[-1])
