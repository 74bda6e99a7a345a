"""A notebook sets itself up where only Colab's own packages are installed, and no checkout is in reach."""

import io
import os
import shutil
import zipfile

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from authoring.running import ask_for_reports, reports
from authoring.runtimes import Runtime, offline_runtime
from authoring.serving import serve
from authoring.shell import new_environment, outside_variables, run
from courses import COURSE, REPOSITORY
from warplab.authoring.execution import errors
from warplab.authoring.handout import student_bundle
from warplab.authoring.notebooks import SETUP_ID, self_contained_notebook, solved_notebook, student_notebook
from warplab.authoring.setup_cell import setup_source
from warplab.bootstrap import WHEEL_NAME

pytestmark = pytest.mark.full

CHAPTER = "02-first-kernel"

# From pip-freeze.gpu.txt in googlecolab/backend-info, commit aaf59a1.
COLAB_PYTHON = "3.13"
COLAB = (
    "ipykernel==6.17.1",
    "ipython==7.34.0",
    "matplotlib==3.10.0",
    "matplotlib-inline==0.2.2",
    "ml_dtypes==0.6.0",
    "numpy==2.1.3",
)
CUDA_12 = "cuda-toolkit[nvrtc,cudart,nvcc,cccl]==12.8.1"

# Colab's CPU runtime has no CUDA toolkit, so one that is on this machine must not be found.
HIDE_TOOLKIT = (
    "import pathlib; pathlib.Path.glob = (lambda glob: lambda self, *args, **options: "
    "iter(()) if str(self) == '/usr/local' else glob(self, *args, **options))(pathlib.Path.glob)\n"
)


@pytest.fixture(scope="module")
def colab_python(tmp_path_factory):
    if shutil.which("micromamba"):
        prefix = tmp_path_factory.mktemp("python") / "prefix"
        run("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", f"python={COLAB_PYTHON}")
        return prefix / "bin/python"
    return shutil.which(f"python{COLAB_PYTHON}") or pytest.skip(f"needs python{COLAB_PYTHON} or micromamba")


def colab_runtime(folder, python, *extra):
    new_environment(folder / "venv", *COLAB, *extra, python=python)
    path = [each for each in os.get_exec_path() if not shutil.which("nvcc", path=each)]
    variables = {name: value for name, value in outside_variables().items() if "CUDA" not in name}
    return Runtime(folder, variables | {"PATH": os.pathsep.join(path)}, HIDE_TOOLKIT)


@pytest.fixture(scope="module")
def cpu_runtime(tmp_path_factory, colab_python):
    return colab_runtime(tmp_path_factory.mktemp("cpu"), colab_python)


@pytest.fixture(scope="module")
def cuda_12_runtime(tmp_path_factory, colab_python):
    return colab_runtime(tmp_path_factory.mktemp("cuda12"), colab_python, CUDA_12, "pytest", "hypothesis")


@pytest.fixture
def runtime(cpu_runtime):
    run(cpu_runtime.python, "-m", "pip", "uninstall", "-y", "warplab", env=cpu_runtime.variables)
    return cpu_runtime


def solve(notebook, chapter=CHAPTER):
    """Fill in the answers, as a student would."""
    answers = {cell.id: cell.source for cell in solved_notebook(COURSE, chapter).cells}
    for cell in notebook.cells:
        if cell.metadata.get("nbgrader", {}).get("solution"):
            cell.source = answers[cell.id]
    return ask_for_reports(notebook)


def first_exercise(notebook):
    wanted = (SETUP_ID, "vector_add", "vector_add-correctness")
    notebook.cells = [cell for cell in notebook.cells if cell.id in wanted]
    return solve(notebook)


def assert_passes(executed):
    assert errors(executed) == []
    assert reports(executed)["vector_add", "correctness"]["status"] == "passed"


def test_a_downloaded_notebook_runs_whole_on_a_cpu_runtime_and_upgrades_nothing(runtime, wheel, tmp_path):
    before = runtime.packages()
    assert_passes(runtime.execute(solve(self_contained_notebook(COURSE, CHAPTER, wheel)), tmp_path))
    after = runtime.packages()
    assert before < after
    assert any(package.startswith("nvidia-cuda-nvrtc==13.0.") for package in after)

    # Once Warplab is there, even a notebook with no wheel to find does nothing but load it.
    assert_passes(runtime.execute(first_exercise(student_notebook(COURSE, CHAPTER)), tmp_path))
    assert runtime.packages() == after


@pytest.mark.parametrize("chapter", COURSE.chapters)
def test_every_chapter_runs_with_colabs_versions_and_no_optional_package(
    cpu_runtime, wheel, tmp_path, chapter
):
    executed = cpu_runtime.execute(solve(self_contained_notebook(COURSE, chapter, wheel), chapter), tmp_path)
    assert errors(executed) == []
    for exercise in COURSE.graded(chapter):
        elsewhere = getattr(exercise, "needs", ())
        report = reports(executed)[exercise.name, "correctness"]
        assert report["status"] == ("not measured" if elsewhere else "passed"), report


def test_a_notebook_fetches_the_handout_from_the_site(runtime, wheel, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/handout.whl").write_bytes(wheel)
    notebook = first_exercise(student_notebook(COURSE, CHAPTER))
    with serve(tmp_path / "site") as address:
        notebook.cells[0].source = setup_source(f"{address}/handout.whl")
        assert_passes(runtime.execute(notebook, tmp_path))


def test_a_notebook_in_the_bundle_finds_its_wheel(runtime, wheel, tmp_path):
    zipfile.ZipFile(io.BytesIO(student_bundle(COURSE, WHEEL_NAME, wheel))).extractall(tmp_path)
    path = next(tmp_path.rglob(f"{CHAPTER}.ipynb"))
    (path.parent / "warplab").mkdir()  # imports as an empty package
    assert_passes(runtime.execute(first_exercise(nbformat.read(path, as_version=4)), path.parent))


def test_a_notebook_with_no_wheel_says_where_to_get_one(runtime, tmp_path):
    notebook = student_notebook(COURSE, CHAPTER)
    notebook.cells = [cell for cell in notebook.cells if cell.id == SETUP_ID]
    (error,) = errors(runtime.execute(notebook, tmp_path))
    assert "does not carry Warplab" in error


@pytest.mark.parametrize("chapter", [CHAPTER, "19-capstone"])
def test_a_downloaded_notebook_sets_itself_up_among_this_machines_own_packages(
    backend, wheel, tmp_path, chapter
):
    """Needs no network. On a GPU, it times answers against the hand-out's compiled references."""
    runtime = offline_runtime(tmp_path, {"WARPLAB_BACKEND": "sim"} if backend == "sim" else {})
    notebook = self_contained_notebook(COURSE, chapter, wheel)
    no_sources = "from warplab.course.location import course_root\nassert course_root() is None"
    notebook.cells.append(new_code_cell(no_sources))
    executed = runtime.execute(solve(notebook, chapter), tmp_path)
    assert errors(executed) == []
    assert reports(executed)[COURSE.graded(chapter)[0].name, "correctness"]["status"] == "passed"
    if backend == "gpu":
        assert [report for report in reports(executed).values() if report["status"] != "passed"] == []


def test_a_cuda_12_runtime_keeps_its_compiler(cuda_12_runtime, wheel, tmp_path):
    before = cuda_12_runtime.packages()
    notebook = first_exercise(self_contained_notebook(COURSE, CHAPTER, wheel))
    version = "from warplab.compiler.toolkit import find_toolkit\nassert find_toolkit().version == (12, 8)"
    notebook.cells.insert(1, new_code_cell(version))
    assert_passes(cuda_12_runtime.execute(notebook, tmp_path))
    after = cuda_12_runtime.packages()
    nvcc = {
        "nvidia-nvvm",
        *(f"nvidia-cuda-{each}" for each in ("nvcc", "crt", "cccl", "runtime")),
    }  # it had none
    assert before <= after
    assert {each.split("==")[0] for each in after - before} <= {
        "charset-normalizer",
        "cloudpickle",
        "nvidia-cuda-nvdisasm",
        "warplab",
        *nvcc,
    }


def test_the_compilers_tests_pass_with_cuda_12(cuda_12_runtime):
    python, variables = cuda_12_runtime.python, cuda_12_runtime.variables
    run(python, "-m", "pip", "install", "--quiet", "cloudpickle", env=variables)
    tests = "autograder/tests/compiler"
    assert " passed" in run(
        python, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests, cwd=REPOSITORY, env=variables
    )
