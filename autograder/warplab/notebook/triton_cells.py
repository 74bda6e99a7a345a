"""The magic `%%triton`, and the Python function that it defines."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from warplab.compiler import CompileError, jit
from warplab.course.cells import require_magic, tidy
from warplab.errors import JudgeError, NotMeasured, UsageError
from warplab.gpu import KernelFault
from warplab.judge import Case, TritonExercise, triton_calls
from warplab.judge.cuda import largest_of
from warplab.judge.report import Problem
from warplab.judge.trial import draw_cases
from warplab.judge.triton_kernels import SIMULATED, TritonModule, call_for, target_of
from warplab.notebook import cell_runs, output
from warplab.notebook.cuda_cells import Kernel, capabilities, is_placeholder
from warplab.notebook.session import SESSION
from warplab.protocol import Buffer, Device, Options, Run


def triton(name: str, source: str, namespace: dict[str, Any]) -> None:
    """%%triton NAME: Triton kernels, and a function NAME that launches one. It runs in another process."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise UsageError("The first line must be `%%triton` and then the name of the cell's function.")
    exercise = SESSION.course.exercises.get(name)
    if exercise:
        require_magic("triton", exercise)
    SESSION.kernels[name] = source = tidy(source)  # as `check` will compile it
    SESSION.triton_calls[name] = None
    cell_runs.defines(name, source)
    SESSION.cell_of = {kernel: cell for kernel, cell in SESSION.cell_of.items() if cell != name}
    own = [each.name for each in exercise.signatures] if isinstance(exercise, TritonExercise) else [name]
    for function in own:
        SESSION.cell_of[function] = name
        namespace[function] = TritonFunction(function)
    if is_placeholder(name):
        return
    try:
        if isinstance(exercise, TritonExercise) and not exercise.worked:
            case = draw_cases(exercise, seed=0)[-1]
            first_launch(source, call_for(exercise, exercise.signatures[0], case), SIMULATED)
        else:  # Triton cannot compile a kernel until it has seen the arguments
            jit.Session(source, target_of(SIMULATED)).define()
    except CompileError as error:
        output.compile_errors(name, error, source)
    except jit.JitError as error:
        show_error(name, Problem(error.kind, str(error), error.line), source)
    except KernelFault as fault:
        show_error(name, Problem.of(fault.finding), source)
    except NotMeasured as reason:
        output.notice(f"{name} is saved, but was not compiled. {reason}")
    except JudgeError as error:
        output.notice(f"{name} is saved, but was not compiled, which says nothing about it: {error}.")


def show_error(name: str, problem: Problem, source: str) -> None:
    verdict = "Does not compile" if problem.code == "compile-error" else "Stops before its launch"
    output.faults("bad", verdict, name, [problem], source)


def first_launch(source: str, call: jit.Call, device: Device) -> jit.Launch:
    """With triton.autotune, that of the first configuration that fits. Raises KernelFault."""
    buffers = {name: Buffer(name, np.empty(0)) for name in call.names}
    return next(TritonModule.of(source, device).plans(call, buffers)).launch


def call_to_show(name: str, args: Sequence[Any], sizes: Mapping[str, Any]) -> jit.Call:
    """With `args`; or an exercise's timed or largest case, with `sizes`; or as it was last called."""
    cell = SESSION.kernel_cell(name)
    exercise = SESSION.course.exercises.get(cell)
    if args:
        with triton_calls.described(SESSION.kernels[cell], name, args) as (call, _):
            return call
    if isinstance(exercise, TritonExercise):
        case = exercise.workload.case if exercise.workload else largest_of(exercise, draw_cases(exercise, 0))
        case.require_sizes(sizes, name)
        signature = next((each for each in exercise.signatures if each.name == name), exercise.signatures[0])
        return call_for(exercise, signature, Case({**case.values, **sizes}))
    if sizes or (latest := SESSION.triton_calls[cell]) is None:
        raise UsageError(
            f"Triton compiles a kernel for its arguments. Call {name} first, or give them after its name."
        )
    return latest


class TritonFunction(Kernel):
    def _run(self, cell: str, args: Sequence[Any], backend: str | None) -> Run:
        source = SESSION.kernels[cell]
        with triton_calls.described(source, self.name, args) as (call, buffers):
            SESSION.triton_calls[cell] = call
            return triton_calls.run_call(
                source, call, buffers, backend, capabilities(cell), Options(count=False)
            )

    def __repr__(self) -> str:
        return f"<Triton function {self.name}>"
