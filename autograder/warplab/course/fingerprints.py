"""Hashes of what code means. Comments and formatting do not change them, and nor does Python's version."""

import ast
import functools
import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warplab.compiler.build import included_headers
from warplab.course.cells import canonical

_VERSION_1_HEADERS = Path(__file__).with_name("version_1_headers")
_RENAMED_SINCE_VERSION_1 = {"brick": "which"}  # local variables in those headers
_CPP_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
    | R"(?P<fence>\w*)\(.*?\)(?P=fence)" | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*'
    | \#[ \t]*define[ \t]+\w+\(?         # a space before this bracket would make another kind of macro
    | \.?\d(?:[eEpP][+-]|[\w.'])* | \w+
    | <<=|>>=|<<|->|\+\+|--|&&|\|\||::|\#\#|[-+*/%&|^=!<>]= | \n | \S""",
    re.DOTALL | re.VERBOSE,
)


@dataclass(frozen=True)
class Fingerprint:
    """Of one piece of code. `version_1` is what recordings of that format were keyed by: its exact text."""

    text: str
    version_1: str


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def of_kernel(source: str) -> Fingerprint:
    """Covers the headers of ours that the text includes, since a main loop may be in one."""
    headers = included_headers(source)
    exact = canonical(source) + "".join(map(_as_in_version_1, headers))
    return Fingerprint(
        digest([cpp_meaning(source), cpp_meaning("".join(headers))]),
        hashlib.sha256(exact.encode()).hexdigest()[:16],
    )


@functools.cache
def _as_in_version_1(header: str) -> str:
    """Version 1's keys cover a header's comments, so its text of that time is kept. Do not edit it."""
    for path in _VERSION_1_HEADERS.iterdir():
        text = path.read_text(encoding="utf-8")
        if [_RENAMED_SINCE_VERSION_1.get(token, token) for token in cpp_meaning(text)] == cpp_meaning(header):
            return text
    return header


def of_program(source: str) -> Fingerprint:
    return Fingerprint(digest(cpp_meaning(source)), canonical(source))


def of_python(source: str) -> Fingerprint:
    return Fingerprint(digest(python_meaning(source)), canonical(source))


def cpp_meaning(source: str) -> list[str]:
    """The tokens, with a line break only where it ends a directive."""
    tokens: list[str] = []
    in_directive = False
    for match in _CPP_TOKEN.finditer(re.sub(r"\\\r?\n", "", source) + "\n"):
        token = match[0]
        if match["comment"] or (token == "\n" and not in_directive):
            continue
        in_directive = token != "\n" and (in_directive or token[0] == "#")
        if token[0] == "#":
            tokens += re.findall(r"#+|\w+\(?", token)
        elif token[0] == '"' and tokens and tokens[-1][0] == '"':  # formatters split long strings
            tokens[-1] = tokens[-1][:-1] + token[1:]
        else:
            tokens.append(token)
    return tokens


def python_meaning(source: str) -> Any:
    try:
        return syntax_meaning(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return canonical(source)


def syntax_meaning(node: Any) -> Any:
    """A syntax tree as plain data, without docstrings. `ast.dump` would differ between Python's versions."""
    if isinstance(node, list):
        return [syntax_meaning(each) for each in node if not _is_docstring(each)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):  # versions cut an f-string's literal text at different places
        return "".join(
            str(part.value) if isinstance(part, ast.Constant) else f"\0{syntax_meaning(part)}\0"
            for part in node.values
        )
    if isinstance(node, ast.AST):
        fields = {name: syntax_meaning(value) for name, value in sorted(ast.iter_fields(node))}
        return [
            type(node).__name__,
            {name: value for name, value in fields.items() if value not in (None, [])},
        ]
    return node


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
