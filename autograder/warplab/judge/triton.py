"""Is a Triton answer right? It is examined as a CUDA one is, and then with its other configurations."""

import ast
from collections.abc import Mapping
from dataclasses import replace

from warplab.errors import NotMeasured, TooLarge
from warplab.judge import triton_words
from warplab.judge.cuda import Examination, examine, largest_of, pipeline_of, simulated_pipeline, too_large
from warplab.judge.diagnosis import Failure
from warplab.judge.pipeline import Loan
from warplab.judge.report import Problem, Verdict
from warplab.judge.small_runs import run_small
from warplab.judge.spec import Case, TritonExercise
from warplab.judge.trial import Trial
from warplab.judge.triton_kernels import NotForThisGpu, TritonModule
from warplab.launching import suitable_gpu
from warplab.protocol import Options


def judge_triton(exercise: TritonExercise, source: str, seed: int, backend: str | None) -> Verdict:
    """Raises CompileError for text that is not Python, and NotMeasured without Triton."""
    verdict = examine(_TritonExamination(exercise, source, seed, {}, backend))
    problems = tuple(map(triton_words.diagnosis, verdict.problems))
    if problems and (brackets := _missing_brackets(source)):
        problems = (brackets, *(each for each in problems if each.line != brackets.line))
    return replace(verdict, problems=problems)


def _missing_brackets(source: str) -> Problem | None:
    """Triton 3.6 refuses `i < m & j < n`, and 3.9 runs it as Python would. Both get this report."""
    for node in ast.walk(ast.parse(source)):
        for middle in node.comparators[:-1] if isinstance(node, ast.Compare) else ():
            if isinstance(middle, ast.BinOp) and isinstance(middle.op, ast.BitAnd | ast.BitOr):
                text = ast.get_source_segment(source, middle)
                if f"({text})" not in str(ast.get_source_segment(source, node)):
                    message = (
                        f"`&` and `|` bind more tightly than `<`, so this line computes `{text}` first. "
                        "Put each comparison in brackets: `(i < m) & (j < n)`."
                    )
                    return Problem("missing-brackets", message, middle.lineno)
    return None


class _TritonExamination(Examination):
    def _load(self, loans: Mapping[str, Loan], backend: str | None) -> None:
        self._backend = backend
        self._simulated = self._pipelines["sim"] = simulated_pipeline(self.exercise, self._source, {})
        module = self._simulated.providers[self.exercise.signatures[0].name]
        assert isinstance(module, TritonModule)
        self._module = module
        try:
            gpu = suitable_gpu(self.exercise.capabilities, backend)
        except NotMeasured as reason:
            if backend == "gpu":
                raise
            self._no_gpu = str(reason)
        else:
            self._pipelines["gpu"] = pipeline_of(
                self.exercise, TritonModule.of(self._source, gpu.device, gpu)
            )

    @property
    def _ptx(self) -> str:
        return self._module.latest.program.ptx if self._module.latest else ""

    def _give_up_on(self, name: str, reason: NotMeasured) -> None:
        if name == "gpu" and isinstance(reason, NotForThisGpu):
            if self._backend == "gpu" or "sim" not in self._pipelines:
                raise reason
            del self._pipelines["gpu"]
            self._no_gpu = str(reason)
            self.notes.append(f"The simulator's result is used. {reason}")
        else:
            super()._give_up_on(name, reason)

    def _run_small(self, case: Case) -> Failure | None:
        failure = super()._run_small(case)
        group = [each for each in self.cases if each.group == case.group]
        if failure or "sim" not in self._pipelines or case is not largest_of(self.exercise, group):
            return failure
        return self._other_configurations(case)

    def _other_configurations(self, case: Case) -> Failure | None:
        """The autotuner may choose any of them. All would cost too much on every case."""
        for choice in range(1, self._module.latest.choices if self._module.latest else 0):
            trial = Trial.draw(self.exercise, case, self._random)
            with self._module.preferring(choice):
                try:
                    outcome = run_small(
                        self._simulated, trial, Options(count=False, steps=self.exercise.steps)
                    )
                except TooLarge as reason:
                    return Failure((too_large(reason),))
                ran = self._module.latest
                if failure := self._failure("sim", trial, outcome):
                    if ran and outcome.config:
                        which = f"This is with the configuration {ran.label}. Every one must be right."
                        return replace(failure, problems=(*failure.problems, Problem("clue", which)))
                    return failure
        return None
