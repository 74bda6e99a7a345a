"""The book's measurements: live where there is a GPU, and otherwise the recording of exactly that code."""

import contextlib
import io
import json
import linecache
import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from warplab.course import fingerprints
from warplab.course.base import Course
from warplab.course.estimating import compare_with_reference
from warplab.course.fingerprints import Fingerprint
from warplab.course.intermediates import Intermediate
from warplab.course.marking import mark_correctness
from warplab.course.recordings import Key, Measurement
from warplab.course.sources import Sources, fingerprint
from warplab.course.timing import Entrant, gpu_for, stopwatches, time_answer
from warplab.errors import NotMeasured, UsageError, WarplabError
from warplab.estimate import Card
from warplab.gpu import GpuBackend, gpu_backend
from warplab.judge import Case, CudaExercise, Exercise, HostExercise, Speed, Workload
from warplab.judge.conditions import ceiling_of
from warplab.judge.speed import time_in_turn, work_of
from warplab.judge.stopwatches import library_stopwatch
from warplab.programs import run_on_gpu
from warplab.workbench.bench import Bench

ROUNDS = 7
_GPU_CELL = "<gpu cell>"


@dataclass(frozen=True)
class Experiment:
    """Something that a cell measures: the key of its recording, and how to run it on a GPU."""

    key: Key
    run: Callable[[GpuBackend], dict[str, Any]]
    label: str = ""  # what `warplab bench` calls it

    def live(self) -> Measurement:
        gpu = gpu_backend()
        return Measurement.now(gpu.device.name, self.run(gpu))

    def measure(self, course: Course) -> Measurement:
        try:
            return self.live()
        except NotMeasured as reason:
            if recorded := course.recording(self.key):
                return recorded
            raise NotMeasured(f"{reason} There is no recording of this exact code to show instead.") from None


def gpu_cell(
    body: str, keep: Sequence[str], kernels: Mapping[str, str], namespace: dict[str, Any]
) -> Experiment:
    used = {
        name: fingerprints.of_kernel(text)
        for name, text in kernels.items()
        if re.search(rf"\b{name}\b", body)
    }
    for name in sorted(set(re.findall(r"\w+", body))):
        if isinstance(bench := namespace.get(name), Bench):
            with contextlib.suppress(WarplabError):  # its cell is still a stub, which no recording matches
                used[f"{name}: {bench.subject.name}"] = fingerprints.of_kernel(bench.subject.source)

    def run(gpu: GpuBackend) -> dict[str, Any]:
        printed = io.StringIO()
        # Triton reads the text of a kernel that the cell defines, and the name of its module.
        linecache.cache[_GPU_CELL] = (len(body), None, body.splitlines(keepends=True), _GPU_CELL)
        namespace.setdefault("__name__", "__main__")
        try:
            with gpu.exclusively(), contextlib.redirect_stdout(printed):
                exec(compile(body, _GPU_CELL, "exec"), namespace)
        except ModuleNotFoundError as missing:
            raise NotMeasured(f"This cell needs {missing.name}, which is not installed.") from None
        except AssertionError as error:
            if "not compiled with CUDA" not in str(error):
                raise
            raise NotMeasured("This cell needs a build of PyTorch with CUDA.") from None
        if absent := [name for name in keep if name not in namespace]:
            raise UsageError(f"The cell does not set {absent[0]}.")
        variables = json.dumps({name: namespace[name] for name in keep}, default=lambda value: value.tolist())
        return {"output": printed.getvalue(), "variables": json.loads(variables)}

    return Experiment(Key.of("cell", fingerprints.of_python(body), list(keep), used), run)


def gpu_arguments(line: str) -> tuple[list[str], bool]:
    """The variables that a `%%gpu` line keeps, and whether it prefers the recording to a run."""
    words = line.replace(",", " ").split()
    return [word for word in words if word != "--recorded"], "--recorded" in words


def run_gpu_cell(
    course: Course,
    body: str,
    keep: Sequence[str],
    kernels: Mapping[str, str],
    namespace: dict[str, Any],
    *,
    recorded: bool = False,
) -> Measurement:
    """Run Python that needs a GPU. The variables `keep` end up in `namespace` as plain data, or as None."""
    try:
        experiment = gpu_cell(body, keep, kernels, namespace)
        measurement = (course.recording(experiment.key) if recorded else None) or experiment.measure(course)
    except NotMeasured:
        namespace.update(dict.fromkeys(keep))
        raise
    namespace.update(measurement.data["variables"])
    return measurement


def program(source: str) -> Experiment:
    def run(gpu: GpuBackend) -> dict[str, Any]:
        result = run_on_gpu(source, gpu)
        output = "\n".join([result.output, *(finding.message for finding in result.findings)])
        return {"output": output, "status": -1 if result.status is None else result.status}

    return Experiment(Key.of("program", fingerprints.of_program(source)), run)


def run_program(course: Course, source: str) -> Measurement:
    """Build a whole program with nvcc and run it. Raises CompileError."""
    return program(source).measure(course)


def comparison(
    course: Course,
    names: Sequence[str],
    kernels: Mapping[str, str],
    *,
    library: bool = True,
    sizes: Sequence[Mapping[str, Any]] | None = None,
) -> Experiment:
    """Worked examples are timed as `kernels` has them now; exercises, as their reference solutions."""
    if not names:
        raise UsageError("Name at least one kernel to compare.")
    entrants: list[Entrant] = []
    for exercise in map(course.find_exercise, names):
        workload_of(exercise)
        if exercise.worked and exercise.name not in kernels:
            raise UsageError(f"Run the cell that defines {exercise.name} first.")
        entrants.append((exercise, kernels[exercise.name] if exercise.worked else None))
    workload = workload_of(entrants[0][0])
    usual_case = workload.compare_case or workload.case
    usual = usual_case.values
    for exercise, _ in entrants:
        if lacking := set(workload_of(exercise).case.values) - set(usual):
            raise UsageError(
                f"All are timed on the workload of {names[0]}, and {exercise.name} needs the size "
                f"{min(lacking)!r} too. Compare them in separate cells."
            )
    usual_case.require_sizes((name for chosen in sizes or [] for name in chosen), names[0])
    for name, size in (item for chosen in sizes or [] for item in chosen.items()):
        if size == 0 and not isinstance(usual[name], float):  # a setting, such as a skew, may be 0
            raise UsageError(f"Every size must be a positive number, and {name} is 0.")
    cases = [Case({**usual, **chosen}) for chosen in sizes or [{}]]
    texts = fingerprints_of(course, entrants)

    def run(gpu: GpuBackend) -> dict[str, Any]:
        rows = [row for case in cases for row in time_rows(course, entrants, case, library)]
        return {"rows": rows, "bandwidth": gpu.device.bandwidth}

    return Experiment(Key.of("compare", list(names), texts, library, [dict(c.values) for c in cases]), run)


def compare(
    course: Course,
    names: Sequence[str],
    kernels: Mapping[str, str],
    *,
    library: bool = True,
    sizes: Sequence[Mapping[str, Any]] | None = None,
) -> Measurement:
    measured = comparison(course, names, kernels, library=library, sizes=sizes).measure(course)
    # A title is no part of a recording's key, so it may have been reworded since.
    titles = {each.name: each.title for each in map(course.find_exercise, names)}
    rows = [{**row, "title": titles.get(row["name"], row["title"])} for row in measured.data["rows"]]
    return replace(measured, data={**measured.data, "rows": with_units(course, rows)})


def with_units(course: Course, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Timed rows, each with `integer_work`. A library does the work of the kernel that it is shown beside."""
    timed = [course.exercises.get(row["name"]) for row in rows if row["kind"] != "library"]
    integer = [each for each in timed if each and each.integer_work]
    names = {each.name for each in integer}
    names |= {beside.name for each in integer if (beside := workload_of(each).library)}
    return [{**row, "integer_work": row["name"] in names} for row in rows]


def fingerprints_of(course: Course, entrants: Sequence[Entrant]) -> list[Fingerprint]:
    """Of each text that would run: the entrants' own, then those of the kernels that they borrow."""
    borrowed = [(course.find_exercise(name), None) for each, _ in entrants for name in each.builds_on]
    return [
        course.reference_fingerprint(each) if text is None else fingerprint(each, text)
        for each, text in [*entrants, *borrowed]
    ]


def workload_of(exercise: Exercise) -> Workload:
    if exercise.workload is None:
        raise UsageError(f"{exercise.name} has no workload to time.")
    return exercise.workload


def time_rows(
    course: Course, entrants: Sequence[Entrant], case: Case, library: bool, rounds: int = ROUNDS
) -> list[dict[str, Any]]:
    """One row for each entrant, then one for each distinct library among their workloads, timed in turn."""
    (gpu,) = {gpu_for(exercise) for exercise, _ in entrants}

    def row(exercise: Exercise, name: str, title: str, kind: str) -> dict[str, Any]:
        flops, moved = work_of(workload_of(exercise), case)
        return {
            "name": name,
            "title": title,
            "kind": kind,
            "sizes": dict(case.values),
            "flops": flops,
            "bytes": moved,
        }

    rows = [
        row(each, each.name, each.title, "reference" if text is None else "example")
        for each, text in entrants
    ]
    with stopwatches(course, gpu, list(entrants), case, seed=0) as watches:
        for exercise, _ in entrants:
            beside = workload_of(exercise).library
            if library and beside and all(beside.name != each["name"] for each in rows):
                assert isinstance(exercise, CudaExercise | HostExercise)
                watch = library_stopwatch(gpu, exercise, beside, case, seed=0)
                with contextlib.suppress(NotMeasured):  # a library that is not installed gets no row
                    watch()
                    watches.append(watch)
                    rows.append(row(exercise, beside.name, beside.name, "library"))
        times = time_in_turn(watches, rounds)
    return [
        {**each, "seconds": statistics.median(samples)} for each, samples in zip(rows, times, strict=True)
    ]


@dataclass(frozen=True)
class Calibration:
    """Repeated speed verdicts on an exercise's reference, its slow baseline and its intermediate answers."""

    exercise: str
    card: str
    reference_ratios: list[float]
    baseline_ratios: list[float]  # 0 for a run too slow to time
    separates: bool  # the reference always reached the top tier, and the baseline never did
    intermediate_ratios: Mapping[Intermediate, list[float]] = field(default_factory=dict)
    # Where the simulator limits an answer's share of the points. The baseline's is under None.
    ceilings: Mapping[Intermediate | None, float] = field(default_factory=dict)

    def unfair(self, speed: Speed) -> list[Intermediate]:
        """The intermediate answers whose median ratio earns more or less than is fair."""
        return [
            answer
            for answer, ratios in self.intermediate_ratios.items()
            if not answer.may_earn(
                min(speed.share(statistics.median(ratios)), self.ceilings.get(answer, 1.0))
            )
        ]


def baseline_of(course: Sources, exercise: Exercise) -> tuple[Exercise, str]:
    assert exercise.speed is not None
    if exercise.speed.baseline:
        earlier = course.find_exercise(exercise.speed.baseline)
        return earlier, course.solution(earlier)
    return exercise, course.baseline(exercise)


def calibrate(
    course: Sources, exercise: Exercise, repeats: int = 5, intermediates: bool = True
) -> Calibration:
    """Mark each of the exercise's answers for speed `repeats` times, just as a student's answer is."""
    _speed_of(exercise)
    answers = course.intermediates(exercise) if intermediates else []
    gpu = gpu_for(exercise)

    def ratios(entrant: Entrant, name: str = "") -> list[float]:
        found = []
        for seed in range(repeats):
            verdict = time_answer(course, gpu, exercise, entrant, seed)
            if verdict.timing is None and verdict.problems[0].code != "too-slow":
                raise UsageError(f"{entrant[0].name}{name} fails when timed: {verdict.problems[0].message}")
            found.append(verdict.timing.ratio if verdict.timing else 0.0)
        return found

    reference, baseline = ratios((exercise, course.solution(exercise))), ratios(baseline_of(course, exercise))
    between = {each: ratios((exercise, each.source), f" [{each.name}]") for each in answers}
    return _calibration(course, exercise, gpu.device.name, reference, baseline, between)


def estimate_calibration(
    course: Sources, exercise: Exercise, card: Card, intermediates: bool = True
) -> Calibration:
    """What `calibrate` would find on `card`, by the speed model. Raises NotMeasured."""
    _speed_of(exercise)
    answers = course.intermediates(exercise) if intermediates else []

    def ratio(answered: Exercise, source: str) -> float:
        return compare_with_reference(course, exercise, (answered, source), card).ratio

    baseline = ratio(*baseline_of(course, exercise))
    between = {each: [ratio(exercise, each.source)] for each in answers}
    return _calibration(course, exercise, card.name, [1.0], [baseline], between)


def _calibration(
    course: Sources,
    exercise: Exercise,
    card: str,
    reference: list[float],
    baseline: list[float],
    between: Mapping[Intermediate, list[float]],
) -> Calibration:
    speed = _speed_of(exercise)
    ceilings: dict[Intermediate | None, float] = {
        each: ceiling_of(exercise, each.source).share for each in between
    }
    slow = ceilings[None] = _baseline_ceiling(course, exercise) if speed.share(max(baseline)) else 1.0
    best = min(speed.share(min(reference)), ceiling_of(exercise, course.solution(exercise)).share)
    separates = best == 1 > min(speed.share(max(baseline)), slow)
    return Calibration(exercise.name, card, reference, baseline, separates, between, ceilings)


def _baseline_ceiling(course: Sources, exercise: Exercise) -> float:
    """An earlier kernel, handed in for this exercise, is not timed if it lacks a required technique."""
    earlier, source = baseline_of(course, exercise)
    required = {each.code for each in exercise.techniques} if isinstance(exercise, CudaExercise) else set()
    if required and earlier is not exercise:
        renamed = source.replace(earlier.name, exercise.name)
        report = mark_correctness(exercise, renamed, course=course, backend="sim", seed=0)
        if any(problem.code in required for problem in report.problems):
            return 0.0
    return ceiling_of(exercise, source, earlier).share


def _speed_of(exercise: Exercise) -> Speed:
    if exercise.speed is None:
        raise UsageError(f"{exercise.name} has no marks for speed.")
    return exercise.speed
