"""Students have code that does some exercises' work. Pasted under a few lines of glue, it earns nothing."""

import inspect
import re
from dataclasses import replace
from importlib import import_module

import pytest

from answers import codes
from courses import COURSE
from python_answers import PYTHON
from warplab.course.marking import mark_correctness

FORMATS, LANES, PATTERNS = "warplab.numerics.formats", "warplab.figures.lanes", "warplab.sim.memory.patterns"
QUANTISERS = "warplab.chapters.ch15_quantized_inference.quantisers"
SYSTOLIC = "warplab.chapters.ch16_tpu_v1.systolic"
GLUE = {
    ("decode_float_bits", FORMATS): "return float(Format('', *a[1:]).decode(a[0]))",
    ("round_to_bf16", FORMATS): "return BF16.encode(np.where(np.isnan(a[0]), np.nan, a[0]))",
    ("mxfp4_quantise", FORMATS): (
        "p = mx_exponents(a[0], E2M1); return p, E2M1.round(a[0] / np.repeat(2.0**p, 32)).astype('f4')"
    ),
    ("count_sectors", LANES): (
        "used = sectors(type('', (), dict(offsets=a[0], width=a[1]))); "
        "return len(used), sum(map(len, used.values()))"
    ),
    ("count_sectors", PATTERNS): (
        "cost = theirs(np.array([[IDLE if at is None else at for at in a[0]]]), a[1]); "
        "return list(vars(cost).values())[:2]"
    ),
    ("bank_wavefronts", LANES): "return depth(banks(dict(enumerate(a[0])), 1))",
    ("bank_wavefronts", PATTERNS): "return 1 + _wavefronts(np.resize(a[0], (1, 32)) // 4, 32, 32)[0]",
    ("quantise_zero_point", QUANTISERS): (
        "g = in_groups(a[0], a[2]); s, z = zero_point_grid(*span_with_zero(g), a[1]); "
        "return (np.rint(g / s) + z).clip(0, 2 ** a[1] - 1).reshape(a[0].shape), s[..., 0], z[..., 0]"
    ),
    ("nf4_pack", QUANTISERS): (
        "g = in_groups(a[0], 64); p = abs(g).max(1); "
        "c = nearest_level(g / np.where(p, p, 1)[:, None], a[1]).ravel(); return c[::2] | c[1::2] << 4, p"
    ),
    ("tpu_tiled_matmul", SYSTOLIC): "return None, multiply(*a[:4]).cycles",
}


def pasted(name, module):
    """The module as a student would have to trim it: without its imports of Warplab and Matplotlib."""
    text = inspect.getsource(import_module(module))
    text = re.sub(r"^from (warplab|matplotlib)\S* import (\([^)]*\)|.*)", "", text, flags=re.MULTILINE)
    text = re.sub(r"\b(Access|Axes|Figure|Lanes|Machine|Region|Site|Value)\b", "object", text).replace(
        f"{name}(", "theirs("
    )
    return f"WARP = 32\n{text}\ndef {name}(*a):\n    {GLUE[name, module]}\n"


def test_every_barred_module_is_tried():
    assert set(GLUE) == {(each.name, module) for each in PYTHON for module in each.forbidden_copies}


@pytest.mark.parametrize(("name", "module"), GLUE)
def test_a_pasted_helper_earns_nothing(name, module):
    report = mark_correctness(COURSE.find_exercise(name), pasted(name, module), seed=0, course=COURSE)
    assert (report.points, set(codes(report))) == (0, {"forbidden"})
    assert f" in {module}, " in report.problems[0].message


@pytest.mark.parametrize(("name", "module"), GLUE)
def test_it_would_earn_marks_but_for_the_rule(name, module):
    exercise = replace(COURSE.find_exercise(name), forbidden_copies=())
    report = mark_correctness(exercise, pasted(name, module), seed=0, course=COURSE)
    assert report.points > 0, report.problems


def test_new_names_and_comments_do_not_hide_a_copy():
    original = inspect.getsource(import_module(LANES).banks)
    source = re.sub(r'""".*"""', "# Mine.", original).replace("wanted", "queues").replace("BANKS", "COUNT")
    source = "import collections\n" + source.replace("def banks", "def mine")
    (problem,) = mark_correctness(COURSE.find_exercise("bank_wavefronts"), source, course=COURSE).problems
    assert (problem.code, problem.line) == ("forbidden", 2)
    assert problem.message.startswith("mine is a copy of banks")
