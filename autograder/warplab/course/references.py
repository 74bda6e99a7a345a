"""Stubs and reference solutions, from the chapter sources or, for students, from the hand-out.

The hand-out is a folder. `manifest.json` holds its format version and, for each exercise, the stub and a
hash of the reference's text. `references/NAME-ARCH.cubin` is machine code, because PTX could be pasted into
an answer; `references/NAME.so` is a host answer's. `recordings/` holds the book's measurements.
"""

import contextlib
import functools
import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from warplab.compiler import Program, compile_unit
from warplab.compiler.build import included_text
from warplab.course import location, sources
from warplab.course.cells import canonical
from warplab.errors import NotMeasured, UsageError
from warplab.exercises import catalogue
from warplab.judge import CudaExercise, Exercise, HostExercise
from warplab.judge.cuda import unit_of
from warplab.judge.host_build import build_answer

FORMAT_VERSION = 1
ARCHITECTURES = ("75", "80", "86", "89", "90a", "100", "120")


def text_hash(text: str) -> str:
    """Covers the headers of ours that the text includes, since a main loop may be in one."""
    return hashlib.sha256((canonical(text) + included_text(text)).encode()).hexdigest()[:16]


def stub(exercise: Exercise) -> str:
    return sources.stub(exercise) if location.course_root() else str(_entry(exercise)["stub"])


def solution_hash(exercise: Exercise) -> str:
    return text_hash(sources.solution(exercise)) if location.course_root() else str(_entry(exercise)["hash"])


def reference_program(exercise: CudaExercise, arch: str) -> Program:
    if location.course_root():
        return compile_unit(unit_of(exercise, sources.solution(exercise)), arch, lines=False)
    return Program(arch, _read(_cubin_path(exercise, arch), exercise), _entry(exercise)["symbols"])


def reference_library(exercise: HostExercise) -> bytes:
    if location.course_root():
        return build_answer(exercise, sources.solution(exercise))
    return _read(location.HANDOUT / "references" / f"{exercise.name}.so", exercise)


def architectures_of(exercise: CudaExercise) -> list[str]:
    least, greatest = exercise.capabilities
    return [arch for arch in ARCHITECTURES if least <= _capability(arch) <= greatest]


def write_handout(folder: Path) -> None:
    """Fill `folder` with what students need and no solution text."""
    (folder / "references").mkdir(parents=True, exist_ok=True)
    (folder / "recordings").mkdir(exist_ok=True)
    lent = {name for exercise in catalogue().values() for name in exercise.builds_on}

    def describe(exercise: Exercise) -> dict[str, Any]:
        entry: dict[str, Any] = {
            "stub": sources.stub(exercise),
            "hash": text_hash(sources.solution(exercise)),
        }
        if exercise.workload or exercise.name in lent:
            entry["symbols"] = _write_references(exercise, folder / "references")
        return entry

    # An instructor drops a chapter by deleting its folder.
    kept = {
        name: each for name, each in catalogue().items() if location.chapter_folder(each.chapter).is_dir()
    }
    with ThreadPoolExecutor(4) as pool:
        entries = dict(zip(kept, pool.map(describe, kept.values()), strict=True))
    manifest = {"version": FORMAT_VERSION, "exercises": entries}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    for recording in (location.require_course_root() / "solutions").glob("*/recordings/*.json"):
        shutil.copy(recording, folder / "recordings")


def _write_references(exercise: Exercise, folder: Path) -> dict[str, str]:
    """Returns the kernels' symbols, which are the same for every architecture."""
    symbols: dict[str, str] = {}
    if isinstance(exercise, CudaExercise) and not exercise.worked:
        for arch in architectures_of(exercise):
            program = reference_program(exercise, arch)
            (folder / f"{exercise.name}-{arch}.cubin").write_bytes(program.cubin)
            symbols = dict(program.symbols)
    elif isinstance(exercise, HostExercise) and not exercise.worked:
        # Without nvcc, the hand-out goes without: students then see this speed mark as not measured.
        with contextlib.suppress(NotMeasured):
            library = build_answer(exercise, sources.solution(exercise), ARCHITECTURES)
            (folder / f"{exercise.name}.so").write_bytes(library)
    return symbols


def _capability(arch: str) -> int:
    return int(arch.removesuffix("a"))


def _read(path: Path, exercise: Exercise) -> bytes:
    if not path.is_file():
        raise NotMeasured(f"The hand-out has no reference for {exercise.name} that runs on this card.")
    return path.read_bytes()


def _cubin_path(exercise: CudaExercise, arch: str) -> Path:
    """A cubin also runs on later minor versions of its architecture."""
    wanted = _capability(arch)
    family = [
        each
        for each in ARCHITECTURES
        if _capability(each) // 10 == wanted // 10 and _capability(each) <= wanted
    ]
    return location.HANDOUT / "references" / f"{exercise.name}-{family[-1] if family else arch}.cubin"


def _entry(exercise: Exercise) -> dict[str, Any]:
    entries: dict[str, dict[str, Any]] = _manifest(location.HANDOUT)["exercises"]
    if exercise.name not in entries:
        raise NotMeasured(f"{exercise.name} is not part of this hand-out.")
    return entries[exercise.name]


@functools.cache
def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / "manifest.json"
    if not path.is_file():
        raise UsageError(
            "This install of Warplab has neither the course's sources nor its hand-out. Reinstall it."
        )
    manifest: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    if manifest["version"] != FORMAT_VERSION:
        raise UsageError(f"{path} has format {manifest['version']}, and this Warplab reads {FORMAT_VERSION}")
    return manifest
