import json

import pytest

from courses import COURSE, course_with
from warplab.cli import main
from warplab.compiler import build
from warplab.course import bench, measuring, recordings
from warplab.course.recordings import Measurement
from warplab.course.sources import Sources
from warplab.errors import NotMeasured, UsageError

CHAPTER = "02-first-kernel"
CELL = "scale(x)\ntimes = [1.5]\n"
KERNELS = {"scale": "__global__ void scale() {}", "unrelated": "// anything"}


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """A course of its own, holding one made-up recording, on a machine with no GPU."""
    (tmp_path / "solutions/01-test").mkdir(parents=True)
    monkeypatch.setenv("WARPLAB_BACKEND", "sim")
    key = measuring.gpu_cell(CELL, ["times"], KERNELS, {}).key
    made_up = Measurement.now("a card", {"output": "", "variables": {"times": [1.5]}})
    Sources(tmp_path).record("01-test", "cell-times", key, made_up)
    return Sources(tmp_path)


def test_a_recording_is_replayed_despite_comments_formatting_and_unrelated_edits(recorded):
    namespace = {}
    found = measuring.run_gpu_cell(
        recorded,
        "# time it\nscale( x )\n\ntimes = [\n    1.50,\n]",
        ["times"],
        {"scale": "// new words\n__global__\nvoid scale( ) { /* none */ }", "unrelated": "int x;"},
        namespace,
    )
    assert (found.card, found.live, namespace) == ("a card", False, {"times": [1.5]})


@pytest.mark.parametrize(("cell", "kernels"), [(CELL + "pass", KERNELS), (CELL, {"scale": "// edited"})])
def test_a_recording_is_never_shown_under_other_code(recorded, cell, kernels):
    namespace = {"times": "from before"}
    with pytest.raises(NotMeasured, match="no recording"):
        measuring.run_gpu_cell(recorded, cell, ["times"], kernels, namespace)
    assert namespace == {"times": None}


@pytest.mark.parametrize(
    ("header", "kept"), [("product.cuh", [False, True, True]), ("hopper.cuh", [True, False, False])]
)
def test_editing_a_header_outdates_only_the_kernels_that_include_it(monkeypatch, header, kept):
    def keys():
        names = ("product.cuh", "hopper.cuh", "hopper_gemm.cuh")  # the last includes the second
        texts = [f'#include "{name}"\n{KERNELS["scale"]}' for name in names]
        return [measuring.gpu_cell(CELL, [], {"scale": text}, {}).key for text in texts]

    before, edited = keys(), build._headers() | {header: "int another_main_loop;"}
    monkeypatch.setattr(build, "_headers", lambda: edited)
    assert [old == new for old, new in zip(before, keys(), strict=True)] == kept


@pytest.mark.parametrize(("text", "message"), [("{", "damaged"), (json.dumps({"version": 3}), "format 3")])
def test_an_unreadable_recording_is_named(recorded, text, message):
    (path,) = recorded.recording_files()
    path.write_text(text)
    with pytest.raises(UsageError, match=message):
        recordings.load(path)


@pytest.fixture
def all_recorded(tmp_path, monkeypatch):
    """Chapter 2 in the working directory, with a made-up recording of all that it measures."""
    course = course_with(tmp_path, CHAPTER)
    for path in list(course.recording_files()):
        path.unlink()
    for name, experiment in bench.all_experiments(course, CHAPTER).items():
        course.record(CHAPTER, name, experiment.key, Measurement.now("a made-up GPU", {}))
    monkeypatch.delenv("WARPLAB_COURSE", raising=False)
    monkeypatch.chdir(tmp_path)
    return course


def test_only_a_change_of_meaning_makes_a_recording_stale(all_recorded, capsys):
    path = all_recorded.chapter_path(CHAPTER)
    line = "__device__ Launch matrix_add_launch("
    path.write_text(path.read_text().replace(line, f"// A new comment.\n\n{line}\n    "))
    assert main(["bench", "--check"]) == 0
    path.write_text(path.read_text().replace(line, f"constexpr int NEW = 1;\n{line}"))
    assert main(["bench", "--check"]) == 1
    assert f"{CHAPTER}: reference-matrix_add, t4-mode-matrix_add\n" in capsys.readouterr().err


def test_recordings_that_have_changed_places_are_put_back(all_recorded):
    first, second = sorted(all_recorded.recording_files())[:2]
    before = first.read_bytes(), second.read_bytes()
    first.write_bytes(before[1])
    second.unlink()
    (extra := second.with_name("cell-old-name.json")).write_bytes(before[0])
    assert main(["bench", "--convert"]) == 0
    assert (first.read_bytes(), second.read_bytes(), extra.exists()) == (*before, False)


@pytest.mark.gpu
def test_cells_and_programs_run_live():
    cell = measuring.run_gpu_cell(
        COURSE, "import cupy\nx = cupy.arange(3).get()\nprint(x.sum())", ["x"], {}, {}
    )
    assert (cell.live, cell.data) == (True, {"output": "3\n", "variables": {"x": [0, 1, 2]}})
    source = '#include <cstdio>\n__global__ void k() { printf("hi"); }\n'
    program = measuring.run_program(
        COURSE, source + "int main() { k<<<1, 2>>>(); return cudaDeviceSynchronize(); }"
    )
    assert program.data == {"output": "hihi", "status": 0}
