import json

import pytest

from warplab.compiler import build
from warplab.course import measuring, recordings
from warplab.course.recordings import Measurement
from warplab.errors import NotMeasured, UsageError

CELL = "scale(x)\ntimes = [1.5]\n"
KERNELS = {"scale": "__global__ void scale() {}", "unrelated": "// anything"}


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """A course of its own, holding one made-up recording, on a machine with no GPU."""
    (tmp_path / "solutions/01-test").mkdir(parents=True)
    (tmp_path / "_config.yml").touch()
    monkeypatch.setenv("WARPLAB_COURSE", str(tmp_path))
    monkeypatch.setenv("WARPLAB_BACKEND", "sim")
    key = measuring.gpu_cell(CELL, ["times"], KERNELS, {}).key
    recordings.save("01-test", key, Measurement.now("a card", {"output": "", "variables": {"times": [1.5]}}))
    return recordings.folder_of("01-test") / f"{key}.json"


def test_a_recording_is_replayed_despite_spacing_and_unrelated_edits(recorded):
    namespace = {}
    found = measuring.run_gpu_cell(
        "\n" + CELL.replace("\n", " \n"), ["times"], KERNELS | {"unrelated": ""}, namespace
    )
    assert (found.card, found.live, namespace) == ("a card", False, {"times": [1.5]})


@pytest.mark.parametrize(("cell", "kernels"), [(CELL + "pass", KERNELS), (CELL, {"scale": "// edited"})])
def test_a_recording_is_never_shown_under_other_code(recorded, cell, kernels):
    namespace = {"times": "from before"}
    with pytest.raises(NotMeasured, match="no recording"):
        measuring.run_gpu_cell(cell, ["times"], kernels, namespace)
    assert namespace == {"times": None}


def test_editing_a_header_outdates_only_the_kernels_that_include_it(monkeypatch):
    def keys():
        texts = [f'#include "{name}"\n{KERNELS["scale"]}' for name in ("product.cuh", "hopper.cuh")]
        return [measuring.gpu_cell(CELL, [], {"scale": text}, {}).key for text in texts]

    before, edited = keys(), build._headers() | {"product.cuh": "// another main loop"}
    monkeypatch.setattr(build, "_headers", lambda: edited)
    assert [old == new for old, new in zip(before, keys(), strict=True)] == [False, True]


@pytest.mark.parametrize(("text", "message"), [("{", "damaged"), (json.dumps({"version": 2}), "format 2")])
def test_an_unreadable_recording_is_named(recorded, text, message):
    recorded.write_text(text)
    with pytest.raises(UsageError, match=message):
        recordings.load(recorded)


@pytest.mark.gpu
def test_cells_and_programs_run_live():
    cell = measuring.run_gpu_cell("import cupy\nx = cupy.arange(3).get()\nprint(x.sum())", ["x"], {}, {})
    assert (cell.live, cell.data) == (True, {"output": "3\n", "variables": {"x": [0, 1, 2]}})
    source = '#include <cstdio>\n__global__ void k() { printf("hi"); }\n'
    program = measuring.run_program(source + "int main() { k<<<1, 2>>>(); return cudaDeviceSynchronize(); }")
    assert program.data == {"output": "hihi", "status": 0}
