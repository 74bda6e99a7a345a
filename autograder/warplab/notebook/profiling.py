"""`profile`: simulate a kernel, and show what it asked of the hardware."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any

from warplab.compiler import CompileError
from warplab.compiler.signature import parameter_names
from warplab.errors import NotMeasured, UsageError
from warplab.estimate import (
    CARDS,
    CannotRun,
    Card,
    Part,
    estimate_call,
    estimate_parts,
    estimate_triton_call,
    find_card,
)
from warplab.gpu import gpu_backend
from warplab.judge import Case, CudaExercise, Input, Output, kernels, triton_calls
from warplab.judge.cuda import profile_run
from warplab.judge.trial import elements_of, shape_of
from warplab.notebook import output
from warplab.notebook.cuda_cells import capabilities, is_placeholder
from warplab.notebook.interrupts import interruptible
from warplab.notebook.session import SESSION
from warplab.numerics.chips import T4, Chip, find_chip
from warplab.protocol import Run
from warplab.reports.estimate_report import Speed
from warplab.sim.limits import MAX_BUFFER_BYTES

MOST_ELEMENTS = 2**22  # in the arrays of a workbench's case; a larger one is only estimated
MOST_INSTRUCTIONS = 20e6  # by warps; a larger launch is only estimated


@interruptible
def profile(name: str, /, *args: Any, gpu: str | None = None, **sizes: Any) -> None:
    """Simulate the kernel `name` and show its cost line by line, its accesses, its roofline and its speed.

    For an exercise or a worked example, give any sizes by name: `profile("vector_add", n=1000)`.
    For any kernel with a launch function, give its arguments: `profile("scale", x, 2.0, n)`.
    The speed is an estimate for `gpu`: "t4", "l4", "a100", "h100" or "h200". By default it is for the GPU
    present, or else a T4.
    """
    from warplab.notebook.profile_page import Profile, page, speed_page  # draws, so it needs matplotlib

    cell = SESSION.kernel_cell(name)
    source, exercise = SESSION.kernels[cell], SESSION.course.exercises.get(cell)
    if args and sizes:
        raise UsageError("Give profile either the kernel's arguments or sizes by name, not both.")
    cards = [find_card(gpu)] if gpu is not None else _likely_cards()
    if is_placeholder(cell):
        output.unwritten(cell)
        return
    try:
        if isinstance(exercise, CudaExercise) and not args:
            case, runs, footprint = _on_a_case(exercise, source, sizes)
            timed = exercise.workload.case if exercise.workload and not sizes else case
            title = str(case)
            speed = _first_that_can(cards, str(timed), partial(estimate_parts, exercise, source, case=timed))
        elif cell in SESSION.triton_calls and not args:
            raise UsageError(f'{name} is not an exercise, so give its arguments too: profile("{name}", ...).')
        elif sizes:
            raise UsageError(
                f"{name} is not a kernel exercise, so it needs arguments: "
                f'profile("{name}", {", ".join(parameter_names(source, name))}). '
                "To give sizes alone, make a Workbench, and call its profile."
            )
        elif cell in SESSION.triton_calls:
            title, footprint = "", 0
            with triton_calls.described(source, name, args) as (call, buffers):
                speed = _first_that_can(
                    cards, "", lambda card: [estimate_triton_call(source, call, buffers, card)]
                )
                if speed.parts and _too_large_to_simulate(speed.parts[name], args):
                    output.display(*speed_page(name, source, speed))
                    return
                runs = {name: triton_calls.run_call(source, call, buffers, "sim")}
        else:
            title, footprint = "", 0
            # First, since the kernel may change its arguments.
            speed = _first_that_can(cards, "", lambda card: [estimate_call(name, source, args, card)])
            if speed.parts and _too_large_to_simulate(speed.parts[name], args):
                output.display(*speed_page(name, source, speed))
                return
            runs = {name: kernels.call(name, source, args, "sim", capabilities(cell))}
    except CompileError as error:
        output.compile_errors(cell, error, source)
        return
    except NotMeasured as reason:
        output.notice(f"{name} could not be profiled. {reason}")
        return
    for kernel, run in runs.items():
        output.findings(kernel, run.findings, source)  # what a kernel with a bug costs would mislead
        if not run.findings and name in (cell, kernel):
            triton = cell in SESSION.triton_calls
            output.display(*page(Profile(kernel, title, source, run, _chip(gpu), footprint, speed, triton)))


def profile_workload(exercise: CudaExercise, source: str, gpu: str | None) -> None:
    """For a workbench's kernel, whose one case is its workload. Raises CompileError and NotMeasured."""
    from warplab.notebook.profile_page import Profile, page, speed_page  # draws, so it needs matplotlib

    assert exercise.workload
    name, case = exercise.name, exercise.workload.case
    cards = [find_card(gpu)] if gpu is not None else _likely_cards()
    speed = _first_that_can(cards, str(case), partial(estimate_parts, exercise, source, case=case))
    large = elements_of(exercise, case) > MOST_ELEMENTS
    if speed.parts and (large or _too_large_to_simulate(speed.parts[name], ())):
        output.display(*speed_page(name, source, speed))
        return
    _, runs, footprint = _on_a_case(exercise, source, {})
    output.findings(name, runs[name].findings, source)
    if not runs[name].findings:
        output.display(*page(Profile(name, str(case), source, runs[name], _chip(gpu), footprint, speed)))


def _on_a_case(
    exercise: CudaExercise, source: str, sizes: dict[str, Any]
) -> tuple[Case, dict[str, Run], int]:
    """The case, each kernel's run, and the bytes of the inputs and outputs if one kernel handles them all."""
    for size, value in sizes.items():
        whole = (
            size in exercise.parameters
            and not exercise.parameters[size].pointer
            and exercise.dtype(size).kind in "iu"
        )
        if not isinstance(value, Integral if whole else Real):
            raise UsageError(f"{size} must be a {'whole ' * whole}number, not {value!r}.")
    case, runs = profile_run(exercise, source, sizes)
    footprint = sum(
        math.prod(shape_of(array, case.values)) * exercise.dtype(name).itemsize
        for name, array in exercise.arrays.items()
        if isinstance(array, Input | Output)
    )
    names = [signature.name for signature, _ in exercise.launches]  # of a repeated kernel, the last is shown
    return case, dict(zip(names, runs, strict=False)), footprint if len(names) == 1 else 0


def _first_that_can(cards: Sequence[Card], case: str, estimate: Callable[[Card], Sequence[Part]]) -> Speed:
    """A kernel may need newer instructions, or more shared memory, than the first GPU has."""
    reasons = []
    for card in cards:
        try:
            return Speed(card, case, {part.name: part for part in estimate(card)})
        except NotMeasured as reason:
            reasons.append(str(reason))
            if not isinstance(reason, CannotRun):
                break
    return Speed(cards[0], case, {}, reasons[-1])


def _too_large_to_simulate(part: Part, args: Sequence[Any]) -> bool:
    size = sum(getattr(each, "nbytes", 0) for each in args)
    return size > MAX_BUFFER_BYTES or part.figures["instructions"] > MOST_INSTRUCTIONS


def _likely_cards() -> list[Card]:
    """The GPU present, if the model knows it, and then each architecture from Colab's T4 on."""
    present = [card for card in CARDS.values() if card.chip == _chip(None)]
    return [*present, *(CARDS[key] for key in ("t4", "a100", "h100") if CARDS[key] not in present)]


def _chip(gpu: str | None) -> Chip:
    """The GPU that is named, or the one present if its figures are known, and otherwise Colab's."""
    try:
        return find_card(gpu).chip if gpu is not None else find_chip(gpu_backend().device.name) or T4
    except NotMeasured:
        return T4
