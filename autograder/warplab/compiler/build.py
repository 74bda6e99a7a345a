"""Compile one piece of CUDA C++ for one architecture."""

import functools
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from warplab.compiler.blame import ENGLISH, Result, build_or_blame
from warplab.compiler.cache import cached
from warplab.compiler.cuda_hints import with_cuda_advice
from warplab.compiler.diagnostics import APPENDED_NAME, SOURCE_NAME, CompileError, Diagnostic, parse_log
from warplab.compiler.host_code import whole_program
from warplab.compiler.includes import (
    CUB_UMBRELLA,
    IGNORED_HEADERS,
    KERNEL_HEADERS,
    LIBRARY_HEADERS,
    STAND_IN_HEADERS,
    check_includes,
)
from warplab.compiler.prelude import before_appended, cub_umbrella, prelude
from warplab.compiler.python_hints import with_advice
from warplab.compiler.retries import build_like_nvcc
from warplab.compiler.toolkit import Toolkit, find_toolkit
from warplab.compiler.unread import with_unread_advice, without_unread
from warplab.errors import UsageError
from warplab.isolation import Child, ChildFailed, ChildOverLimit, ChildTimeout

HEADERS = Path(__file__).with_name("headers")
TIME_LIMIT = 30.0  # CPU seconds for one build
SOURCE_LIMIT = 100_000  # characters in an answer of any kind
TOO_LONG = f"Shorten the cell: the limit is {SOURCE_LIMIT:,} characters, comments included."


@dataclass(frozen=True)
class Unit:
    """What to compile: the author's text, the kernels wanted from it, and text to add after it."""

    source: str
    kernels: tuple[str, ...]  # C++ names, such as "add" or "tiled<16>"
    appended: str = ""
    variables: tuple[str, ...] = ()  # C++ names of the __constant__ and __device__ variables that are wanted


@dataclass(frozen=True)
class Resources:
    """What ptxas gave one kernel."""

    registers: int
    shared_bytes: int  # static shared memory
    spill_bytes: int
    stack_bytes: int


@dataclass(frozen=True)
class Program:
    arch: str
    cubin: bytes = field(repr=False)  # empty in a debug build
    symbols: Mapping[str, str]  # C++ name to the name in the PTX and the cubin
    ptx: str = field(default="", repr=False)  # its .loc directives refer to the file SOURCE_NAME
    resources: Mapping[str, Resources] = field(default_factory=dict)  # by C++ name; empty in a debug build
    warnings: tuple[Diagnostic, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)  # like `symbols`


def too_long(source: str) -> bool:
    """What editors add and remove at the ends of lines does not count, nor does a cell's magic line."""
    if len(source) <= SOURCE_LIMIT:
        return False
    return len("\n".join(map(str.rstrip, source.split("\n"))).removeprefix("\n").rstrip()) > SOURCE_LIMIT


def check_source(source: str) -> None:
    """Refuse text that is too long to be an answer."""
    if too_long(source):
        raise CompileError([Diagnostic("error", None, TOO_LONG)], "")


@functools.lru_cache(maxsize=64)
def compile_unit(
    unit: Unit, arch: str, *, debug: bool = False, lines: bool = True, toolkit: Toolkit | None = None
) -> Program:
    """Compile for `arch` ("75", "90a"). `debug` gives unoptimised PTX only. Raises CompileError.

    `lines` maps the code to source lines, which also puts a copy of the PTX's text inside the cubin.
    `toolkit` takes the place of this machine's own compiler.
    Safe to call from several threads, which then compile in parallel.
    """
    check_source(unit.source)
    for kernel in unit.kernels:
        if not re.fullmatch(r"[A-Za-z_][\w:<>, *-]*", kernel):
            raise UsageError(f"{kernel!r} is not a kernel's name")
    source, unread = without_unread(unit.source, KERNEL_HEADERS | IGNORED_HEADERS, frameworks=True)
    try:
        result = _compile(replace(unit, source=source), arch, debug, lines, toolkit or find_toolkit())
    except CompileError as error:
        program = whole_program(unit.source)
        errors = [program] if program else with_unread_advice(error.diagnostics, unread)
        raise CompileError(errors, unit.source.removeprefix("\ufeff")) from None
    symbols = {kernel: result["symbols"][kernel] for kernel in unit.kernels}
    by_symbol = resources_in(result["log"])
    return Program(
        arch=arch,
        cubin=result["cubin"],
        symbols=symbols,
        ptx=result["ptx"],
        resources={name: by_symbol[symbol] for name, symbol in symbols.items() if symbol in by_symbol},
        warnings=(*unread, *parse_log(result["log"], "warning")),
        variables={name: result["symbols"][f"&{name}"] for name in unit.variables},
    )


def _compile(unit: Unit, arch: str, debug: bool, lines: bool, toolkit: Toolkit) -> Result:
    included = check_includes(unit.source, _allowed_headers(toolkit))
    source = unit.source.removeprefix("\ufeff")
    headers = _headers() | dict.fromkeys(sorted(included & IGNORED_HEADERS), "")
    headers["prelude.cuh"] = prelude(source, headers["libc.cuh"])
    if CUB_UMBRELLA in included:
        headers[CUB_UMBRELLA] = cub_umbrella(source, _allowed_headers(toolkit))
    job = {
        "library": str(toolkit.library),
        "builtins": str(toolkit.builtins),
        "name": SOURCE_NAME,
        "source": source,
        "appended": f'\n\n#line 1 "{APPENDED_NAME}"\n{before_appended(source)}{unit.appended}\n',
        "headers": headers,
        "kernels": [*unit.kernels, *(f"&{name}" for name in unit.variables)],
        "options": [
            *(["-G", f"-arch=compute_{arch}"] if debug else [f"-arch=sm_{arch}", "-Xptxas=-v"]),
            *(["-lineinfo"] if lines and not debug else []),
            "-std=c++17",
            "--diag-error=940",  # a function that forgets to return a value
            "--pre-include=prelude.cuh",
            *(f"-I{folder}" for folder in toolkit.include_dirs),
        ],
    }

    def build(seconds: float) -> Result:
        return build_like_nvcc(job, lambda attempt: _run(attempt, seconds))

    trivial = {"source": "__global__ void k() {}", "appended": "", "kernels": ["k"]}
    control = functools.partial(_run, job | trivial | {"headers": headers | {"prelude.cuh": ""}})
    result: Result = cached(job, lambda: build_or_blame(source, build, control, TIME_LIMIT))
    if "error" in result:
        errors = [_within(error, source) for error in parse_log(result["log"], "error")]
        advised = [with_cuda_advice(with_advice(error, source), source) for error in errors]
        raise CompileError(advised, source)
    return result


@functools.cache
def _allowed_headers(toolkit: Toolkit) -> frozenset[str]:
    """One that this toolkit lacks is refused here: the compiler's own complaint would blame the machine."""
    folders = toolkit.include_dirs
    absent = {name for name in LIBRARY_HEADERS if not any((folder / name).is_file() for folder in folders)}
    return (KERNEL_HEADERS | IGNORED_HEADERS) - absent


def _run(job: dict[str, Any], seconds: float) -> Result:
    script = Path(__file__).with_name("nvrtc_child.py")
    includes = [Path(option[2:]) for option in job["options"] if option.startswith("-I")]
    readable = [Path(job["library"]).parent, *includes]
    with Child.python(script, site=False, env=ENGLISH, readable=readable) as child:
        try:
            return dict(child.ask(job, seconds, cpu=True))
        except (ChildTimeout, ChildOverLimit):
            raise
        except ChildFailed as failure:
            return {"error": str(failure), "log": child.log}


@functools.cache
def _headers() -> dict[str, str]:
    ours = {path.name: path.read_text(encoding="utf-8") for path in sorted(HEADERS.glob("*.cuh"))}
    return dict.fromkeys(STAND_IN_HEADERS, "") | ours


def included_headers(source: str) -> list[str]:
    """The text of each of Warplab's own headers that `source` includes by name, or through another."""
    headers = _headers()
    reached: set[str] = set()
    waiting = [source]
    while waiting:
        text = waiting.pop()
        named = {name for name in headers if f'"{name}"' in text or f"<{name}>" in text}
        waiting += [headers[name] for name in named - reached]
        reached |= named
    return [text for name, text in headers.items() if name in reached]


def included_text(source: str) -> str:
    return "".join(included_headers(source))


def _within(error: Diagnostic, source: str) -> Diagnostic:
    """Keep the error on a line that exists, and name a character that pasting may have brought with it."""
    if error.line is None:
        return error
    lines = source.rstrip().split("\n")
    line, message = min(error.line, len(lines)), error.message
    if message == "unrecognized token" and (odd := re.search(r"[^\x00-\x7f]", lines[line - 1])):
        message += f": this line has a {unicodedata.name(odd[0], 'strange character').lower()}. Retype it"
    return Diagnostic(error.severity, line, message)


def resources_in(log: str) -> dict[str, Resources]:
    """By symbol, from what ptxas says with -v."""

    def number(pattern: str, text: str) -> int:
        match = re.search(pattern, text)
        return int(match[1]) if match else 0

    sections = re.split(r"Compiling entry function '(\w+)'", log)[1:]
    return {
        symbol: Resources(
            registers=number(r"Used (\d+) registers", text),
            shared_bytes=number(r"(\d+) bytes smem", text),
            spill_bytes=number(r"(\d+) bytes spill stores", text),
            stack_bytes=number(r"(\d+) bytes stack frame", text),
        )
        for symbol, text in zip(sections[::2], sections[1::2], strict=True)
    }
