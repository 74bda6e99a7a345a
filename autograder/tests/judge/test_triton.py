"""Triton as a kind of answer: what is run, what is refused, and at which line a bug is named."""

import importlib.util

import numpy as np
import pytest

from answers import codes
from courses import COURSE
from triton_styles import FIRST_LINE, ROW, STYLES, cell
from warplab.compiler import jit
from warplab.course.marking import mark_correctness
from warplab.judge import Status, triton_calls

ADD = COURSE.find_exercise("triton_add")
GUARDED = "tl.store(y + i, tl.load(x + i, mask=i < 50), mask=i < 50)"


def run(source, *args, backend="sim"):
    with triton_calls.described(source, "f", args) as (call, buffers):
        return triton_calls.run_call(source, call, buffers, backend)


def edited(old, new):
    assert old in COURSE.solution(ADD)
    return COURSE.solution(ADD).replace(old, new)


def test_an_overrun_is_named_at_its_line_of_python_in_tritons_words():
    (finding,) = run(cell("v = tl.load(x + i)\ntl.store(y + i + 1, tl.sum(v) + v)"), ROW, ROW.copy()).findings
    assert (finding.kind, finding.line) == ("out-of-bounds", FIRST_LINE + 1)
    assert "Program 0 wrote y[64]" in finding.message and "mask=" in finding.message


def test_printing_goes_through_local_memory():
    printed = run(cell('tl.device_print("v", tl.load(x + i))'), ROW, ROW.copy()).output
    assert f"idx (63) v: {ROW[63]:f}" in printed


@pytest.mark.full
@pytest.mark.parametrize("style", STYLES)
def test_other_parts_of_the_language_give_numpys_results(style, backend):
    source, given, expected = STYLES[style]
    result = np.zeros(expected.shape, expected.dtype)
    assert not run(source, given.copy(), result, backend=backend).findings
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.full
@pytest.mark.parametrize(
    ("body", "grid", "kind", "words"),
    [
        ("tl.store(y + i, tl.load(x + i) + tl.program_id(0))", 2, "race", "Programs run in any order"),
        ("tl.store(y + i // 2, tl.load(x + i))", 1, "race", "have the same address"),
        ("while tl.load(x, volatile=True) != 99: pass", 1, "timeout", "still in this loop"),
        ("tl.store(y + tl.arange(0, 50), 1.0)", 1, "compile-error", "next_power_of_2"),
        ("tl.store(y + i, tl.load(x + i) ** 2)", 1, "compile-error", "x * x"),
        ("tl.store(y + i, tl.tanh(tl.load(x + i)))", 1, "compile-error", "libdevice.tanh"),
        ("if tl.load(x + i) > 0: tl.store(y, 1.0)", 1, "compile-error", "tl.where"),
        ("tl.store(y, tl.load(x + i)[0])", 1, "compile-error", "cannot be indexed"),
        (
            "a = square.to(tl.float16); tl.dot(a, a, tl.zeros((64, 32), tl.float32))",
            1,
            "compile-error",
            "sums",
        ),
        ("tl.store(y, tl.sum(tl.arange(0, 2**20)))", 1, "launch", "Loop over smaller tiles"),
    ],
)
def test_a_bug_in_the_kernel_is_explained(body, grid, kind, words):
    finding = run(cell(body, f"kernel[({grid},)](x, y)"), ROW, ROW.copy()).findings[0]
    assert finding.kind == kind and words in finding.message, finding
    assert finding.line == FIRST_LINE + 2 * (kind == "launch")


@pytest.mark.full
@pytest.mark.parametrize(
    ("launch", "kind", "words"),
    [
        ("kernel[(1)](x, y)", "launch", "needs its comma"),
        ("kernel[(64 / 32,)](x, y)", "launch", "triton.cdiv"),
        ("kernel[(1,)](x)", "launch", "does not fit kernel(x, y)"),
        ("kernel(x, y)", "exception", "kernel[grid](arguments)"),
        ("kernel[(1,)](x, y); kernel[(1,)](x, y)", "launch", "second launch"),
        ("kernel[(1,)](x, y, num_warps=64)", "launch", "num_warps"),
        ("y.copy_(x)", "forbidden", "Do all the work in the kernel"),
        ("import torch; kernel[(1,)](x, torch.empty_like(x))", "forbidden", "torch.empty_like"),
        ("raise SystemExit(0)", "exception", "SystemExit"),
    ],
)
def test_a_bug_in_the_launch_is_explained(launch, kind, words):
    (finding,) = run(cell(GUARDED, launch), ROW, ROW.copy()).findings
    assert (finding.kind, finding.line) == (kind, FIRST_LINE + 2) and words in finding.message, finding


@pytest.mark.full
@pytest.mark.parametrize(
    ("launch", "kind"), [("import os; os._exit(3)", "crash"), ("while True: pass", "timeout")]
)
def test_a_function_that_never_launches_ends_only_its_own_process(launch, kind, monkeypatch):
    monkeypatch.setattr(jit.session, "CALL_SECONDS", 2.0)
    assert [each.kind for each in run(cell(GUARDED, launch), ROW, ROW.copy()).findings] == [kind]


@pytest.mark.full
def test_every_configuration_of_an_autotuned_kernel_must_be_right():
    tuned = (
        '@triton.autotune([triton.Config({"BLOCK": 512}), triton.Config({"BLOCK": 256})], ["n"])\n@triton.jit'
    )
    source = edited("@triton.jit", tuned).replace(", BLOCK=512, num_warps=4", "")
    report = mark_correctness(ADD, source, seed=1)
    assert report.status is Status.FAILED and "BLOCK = 256" in report.problems[-1].message
    sized = source.replace("(triton.cdiv(n, 512),)", 'lambda meta: (triton.cdiv(n, meta["BLOCK"]),)')
    assert mark_correctness(ADD, sized, seed=1).status is Status.PASSED


@pytest.mark.full
def test_a_grid_that_is_capped_fails_at_a_large_size():
    report = mark_correctness(ADD, edited("triton.cdiv(n, 512)", "min(triton.cdiv(n, 512), 64)"), seed=1)
    assert report.status is Status.FAILED and "block" not in report.problems[0].message


def test_cuda_in_a_triton_cell_is_recognised():
    report = mark_correctness(ADD, "__global__ void triton_add() {}", seed=1)
    assert codes(report) == ["compile-error"] and "This is CUDA" in report.problems[0].message


def test_without_triton_only_its_own_exercises_wait(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *more: None if name == "triton" else find(name, *more)
    )
    for exercise in COURSE.graded("22-triton"):
        report = mark_correctness(exercise, COURSE.solution(exercise), seed=1)
        if exercise.kind == "triton":
            assert report.status is Status.NOT_MEASURED and "pip install" in report.headline
        else:
            assert report.status is Status.PASSED


def test_an_old_triton_is_not_used(monkeypatch):
    monkeypatch.setattr(jit.session, "version", lambda: "3.2.0")
    report = mark_correctness(ADD, edited("512", "1024"), seed=1)
    assert report.status is Status.NOT_MEASURED and "newer Triton than 3.2.0" in report.headline


@pytest.mark.full
@pytest.mark.parametrize(
    ("mask", "named"),
    [
        ("offsets < n & offsets >= 0", True),
        ("0 > offsets | n < offsets", True),
        ("0 <= (offsets & 7) < 4", False),
        ("offsets < n & (", False),
    ],
)
def test_comparisons_without_brackets_are_named_whatever_triton_makes_of_them(mask, named):
    report = mark_correctness(ADD, edited("inside = offsets < n", f"inside = {mask}"), seed=0)
    assert report.status is Status.FAILED
    assert ((report.problems[0].code, report.problems[0].line) == ("missing-brackets", 8)) == named
