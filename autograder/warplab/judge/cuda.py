"""Is a kernel right? The simulator always looks for bugs; a GPU, where there is one, runs it too."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from warplab.compiler import CompileError, Diagnostic, Unit, compile_unit
from warplab.errors import NotMeasured, TooLarge, UsageError
from warplab.judge.causes import likeliest, with_grid_checked
from warplab.judge.clues import with_clues, with_collision_explained, with_shapes
from warplab.judge.diagnosis import Arrays, Failure, compare
from warplab.judge.draws import Random
from warplab.judge.experiments import with_experiments
from warplab.judge.kernels import unit_for
from warplab.judge.large_cases import large_cases, limits_note
from warplab.judge.large_runs import LargeRuns, run_on_gpu
from warplab.judge.pipeline import Loan, Outcome, Pipeline
from warplab.judge.proofs import Evidence, missing_from_code, unmet
from warplab.judge.report import Problem, Verdict
from warplab.judge.scoring import FORFEITS, failed, score, with_a_repeat
from warplab.judge.small_runs import run_small
from warplab.judge.spec import ArrayExercise, Case, CudaExercise, TritonExercise
from warplab.judge.trial import Trial, draw_cases, elements_of, shape_of
from warplab.judge.triton_kernels import TritonModule
from warplab.launching import load_in_simulator, suitable_gpu
from warplab.protocol import Backend, Module, Options, Run


def unit_of(exercise: CudaExercise, source: str) -> Unit:
    return unit_for(source, exercise.own_signatures)


def judge_kernels(
    exercise: CudaExercise, source: str, seed: int, loans: Mapping[str, Loan], backend: str | None
) -> Verdict:
    """Raises CompileError, and NotMeasured when neither backend can run the answer."""
    return examine(Examination(exercise, source, seed, loans, backend))


def examine(examination: "Examination") -> Verdict:
    exercise = examination.exercise
    small, large = with_a_repeat(examination.cases), large_cases(exercise)
    try:
        verdict = score(exercise, small, examination.run)
    except NotMeasured as reason:
        return examination.judge_launches([*small, *large], reason)
    failure = examination.check_techniques() if verdict.share else None
    # The large cases cost most, so they come last. They also explain a crash better than a proof does.
    if verdict.share and (not failure or examination.crashed_in_a_proof):
        verdict = score(exercise, [*small, *large], examination.run_if_large)
    if verdict.share and failure:
        verdict = replace(
            failed(examination.largest, failure), headline="The method is not the one asked for."
        )
    if not verdict.share:
        verdict = replace(verdict, problems=(*examination.pointless_expressions(), *verdict.problems))
    return replace(verdict, notes=tuple(examination.notes), device=examination.where())


def profile_run(
    exercise: CudaExercise, source: str, sizes: Mapping[str, Any] | None = None
) -> tuple[Case, list[Run]]:
    """Simulate an answer with counters on: its largest case, with `sizes` in place of that case's own."""
    case = largest_of(exercise, draw_cases(exercise, seed=0))
    case.require_sizes(sizes or {}, exercise.name)
    case = Case({**case.values, **(sizes or {})})
    if exercise.builds_on:
        raise UsageError(
            f"{exercise.name} builds on other answers. Profile its kernels with arguments instead."
        )
    if elements_of(exercise, case) > 2**24 or any(
        min(shape_of(a, case.values)) < 1 for a in exercise.arrays.values()
    ):
        raise UsageError(f"Sizes must be positive, and small enough to simulate: {case} is not.")
    pipeline = simulated_pipeline(exercise, source, {})
    return case, pipeline.run(Trial.draw(exercise, case, Random(0)), Options(steps=exercise.steps)).runs


def simulated_pipeline(exercise: CudaExercise, source: str, loans: Mapping[str, Loan]) -> Pipeline:
    if isinstance(exercise, TritonExercise):
        return pipeline_of(exercise, TritonModule.of(source))
    simulator, module = load_in_simulator(unit_of(exercise, source), exercise.capabilities[0])
    return _pipeline(exercise, simulator, module, loans)


def pipeline_of(exercise: CudaExercise, module: TritonModule) -> Pipeline:
    return Pipeline(exercise, module.device, {each.name: module for each in exercise.signatures})


def largest_of(exercise: CudaExercise, cases: list[Case]) -> Case:
    return max(cases, key=lambda case: elements_of(exercise, case))


def too_large(reason: TooLarge) -> Problem:
    return Problem("too-large", f"The answer needs too much work or memory for such a small case. {reason}")


def _pipeline(
    exercise: CudaExercise, backend: Backend, module: Module, loans: Mapping[str, Loan]
) -> Pipeline:
    providers: dict[str, Module | ArrayExercise] = {each.name: module for each in exercise.own_signatures}
    for name, loan in loans.items():
        assert isinstance(loan.exercise, CudaExercise)
        lent = loan.exercise if loan.source is None else backend.load(unit_of(loan.exercise, loan.source))
        providers[name] = lent
    return Pipeline(exercise, backend.device, providers)


class Examination:
    """One answer, loaded on each backend that can take it."""

    def __init__(
        self, exercise: CudaExercise, source: str, seed: int, loans: Mapping[str, Loan], backend: str | None
    ) -> None:
        self.exercise, self._source = exercise, source
        self.cases = draw_cases(exercise, seed)
        self.largest = largest_of(exercise, self.cases)
        self._random = Random(seed + 1)
        self._previous: dict[str, Arrays] = {}
        self._pipelines: dict[str, Pipeline] = {}
        self._counted: tuple[Trial, Outcome] | None = None
        self._failures: dict[int, Failure] = {}  # by the identity of the case
        self._no_gpu = ""
        self._explained = False
        self.crashed_in_a_proof = False
        self.notes: list[str] = []
        self._warnings: tuple[Diagnostic, ...] = ()
        self._load(loans, backend)
        self._large_runs = LargeRuns(self._simulated)

    def _load(self, loans: Mapping[str, Loan], backend: str | None) -> None:
        exercise, unit = self.exercise, unit_of(self.exercise, self._source)
        with ThreadPoolExecutor(1) as pool:  # compile for the GPU while the simulator's builds compile
            on_gpu = pool.submit(self._load_on_gpu, unit, loans, backend)
            simulator, module = load_in_simulator(unit, exercise.capabilities[0])
            self._simulated = self._pipelines["sim"] = _pipeline(exercise, simulator, module, loans)
            self._program = compile_unit(unit, simulator.device.arch)
            self._warnings = self._program.warnings
            self.notes = [f"Compiler warning at line {w.line}: {w.message}" for w in self._warnings]
            try:
                self._pipelines["gpu"] = on_gpu.result()
            except NotMeasured as reason:
                if backend == "gpu":
                    raise
                self._no_gpu = str(reason)

    @property
    def _ptx(self) -> str:
        return self._program.ptx

    def _load_on_gpu(self, unit: Unit, loans: Mapping[str, Loan], backend: str | None) -> Pipeline:
        gpu = suitable_gpu(self.exercise.capabilities, backend)
        try:
            return _pipeline(self.exercise, gpu, gpu.load(unit), loans)
        except CompileError as error:
            raise NotMeasured(f"It does not compile for the {gpu.device.name}: {error}") from None

    def pointless_expressions(self) -> list[Problem]:
        """Habits from Python that compile. When the answer fails, they are the likeliest cause."""
        message = (
            "Part of this line has no effect. In C++ a bare comma discards what is on its left: "
            "a[row, col] means a[col], and (16, 16) means 16. Write a[row * cols + col], and dim3(16, 16)."
        )
        lines = self._source.split("\n")
        return [
            Problem("comma", message, warning.line)
            for warning in self._warnings
            if warning.line and "no effect" in warning.message and "," in lines[warning.line - 1]
        ][:1]

    def where(self) -> str:
        return " and ".join(pipeline.device.name for pipeline in self._pipelines.values())

    def run(self, case: Case) -> Failure | None:
        if failure := self._run_small(case):
            self._failures.setdefault(id(case), failure)
        return failure

    def run_if_large(self, case: Case) -> Failure | None:
        """A small case has been run already, and keeps its result."""
        return self._run_large(case) if case.large else self._failures.get(id(case))

    def _run_small(self, case: Case) -> Failure | None:
        trial = Trial.draw(self.exercise, case, self._random)
        count = bool(self.exercise.techniques) and case is self.largest
        options = Options(count=count, steps=self.exercise.steps)
        for name, pipeline in list(self._pipelines.items()):
            try:
                outcome = (run_small if name == "sim" else Pipeline.run)(pipeline, trial, options)
            except TooLarge as reason:  # on a GPU's machine too, so that the marks are the same
                return Failure((too_large(reason),))
            except NotMeasured as reason:
                self._give_up_on(name, reason)
                continue
            if failure := self._failure(name, trial, outcome):
                return failure
            if count and name == "sim":
                self._counted = trial, outcome
        return None

    def _run_large(self, case: Case) -> Failure | None:
        """A GPU is asked only where the simulator cannot run the answer, so that it changes no mark."""
        if "sim" in self._pipelines:
            failure = self._large_runs.run(case)
        else:
            failure = self._simulated.refusal(case) or run_on_gpu(self._pipelines["gpu"], case)
        if failure and (note := limits_note(self.exercise)) not in self.notes:
            self.notes.append(note)
        return failure and with_collision_explained(failure, self.exercise)

    def judge_launches(self, cases: list[Case], reason: NotMeasured) -> Verdict:
        """The kernels cannot run here, but refused launches can still lose every point. Else raises."""
        verdict = score(self.exercise, cases, self._simulated.refusal)
        if not verdict.share:
            return replace(verdict, notes=tuple(self.notes), device=self._simulated.device.name)
        if verdict.problems:
            raise NotMeasured(f"{reason} It will fail for {verdict.case}. {verdict.problems[0].message}")
        raise reason

    def _give_up_on(self, name: str, reason: NotMeasured) -> None:
        if name == "gpu":
            raise reason
        if "gpu" not in self._pipelines:
            raise NotMeasured(f"It compiles, but cannot run here. {reason} {self._no_gpu}")
        del self._pipelines["sim"]
        self.notes.append(f"The simulator's checks could not run, so the GPU's verdict is used. {reason}")

    def _failure(self, name: str, trial: Trial, outcome: Outcome) -> Failure | None:
        failure = outcome.failure() or compare(
            trial, outcome.arrays, self._previous.get(name), outcome.config
        )
        self._previous[name] = outcome.arrays
        if failure and name == "sim" and not self._explained:
            self._explained = True  # a report shows only the first failure
            with self._simulated.aside():  # or what those runs leave behind could change a later group's mark
                failure = self._explain(failure, trial, outcome)
        return failure and replace(failure, output=outcome.printed)

    def _explain(self, failure: Failure, trial: Trial, outcome: Outcome) -> Failure:
        simulator = self._simulated
        if not outcome.finished:
            simulator.reset()
        if not outcome.findings and failure.problems[0].code not in FORFEITS:
            later = [case for case in self.cases if case.group == trial.case.group]
            later = later[[case is trial.case for case in later].index(True) + 1 :]
            failure = likeliest(simulator, trial, outcome, later) or failure
            shown = Trial.draw(self.exercise, failure.case, Random(0)) if failure.case in later else trial
            failure = with_experiments(with_clues(failure, self._source, simulator, shown), simulator, shown)
        failure = with_collision_explained(with_shapes(failure, trial), self.exercise)
        return with_grid_checked(failure, simulator, trial, self.cases)

    def check_techniques(self) -> Failure | None:
        """On the largest case that came out right. Without the simulator, only the compiled code can tell."""
        techniques = self.exercise.techniques
        if not techniques:
            return None
        if self._counted is None and "sim" in self._pipelines:
            self._count_a_passing_case()
        if self._counted is None:
            problems = missing_from_code(techniques, self._ptx)
        else:
            evidence = Evidence(self._simulated, *self._counted, self._ptx)
            try:
                problems = unmet(techniques, evidence)
            except TooLarge as reason:
                problems = [too_large(reason)]
            self.crashed_in_a_proof = evidence.crashed
        return Failure(tuple(problems)) if problems else None

    def _count_a_passing_case(self) -> None:
        """An answer with partial credit failed the largest case, so try the next largest, and so on."""
        remaining = [case for case in self.cases if case is not self.largest]
        while remaining and self._counted is None:
            self.largest = largest_of(self.exercise, remaining)
            remaining.remove(self.largest)
            self.run(self.largest)
