"""Find an author's errors in a chapter's source, before they reach a student."""

import re
from collections.abc import Iterator

from warplab.authoring.chapter import CHECKS, EXERCISE_LINE, Chapter, lone_call, markdown_lines
from warplab.authoring.self_checks import self_check_errors, with_self_checks
from warplab.course.cells import MAGIC_OF, Cell, solution_regions
from warplab.course.questions import ANY_SCHEME_MARKER, task_question
from warplab.course.sources import Sources
from warplab.errors import UsageError
from warplab.judge import Exercise

_ANY_MARKER = re.compile(r"(?://|#|/\*)#*\s*(BEGIN|END)[ _-]*SOLUTION", re.IGNORECASE)
_EXACT_MARKER = re.compile(r"[ \t]*(?://|#)#* (?:BEGIN|END) SOLUTION")
_INLINE_CODE_OR_MATHS = re.compile(r"(`+).+?\1|\$[^$]+\$")
_NOT_RELATIVE = r"(?!https?://|data:|mailto:|#)"

# What Colab and JupyterLab cannot show. The first group is sought in the line as written, the second
# in the line without its inline code and maths.
_MYST = {
    r"^\s*(?:`{3,}|~{3,}|:{3,})\s*\{": "a MyST directive, which Colab shows as raw text",
    r"(?:^|[\s(])\{[a-z][\w:-]*\}`[^`\s][^`]*`": "a MyST role, which Colab shows as raw text",
    r"^\([\w:-]+\)=\s*$": "a MyST label, which Colab shows as raw text",
}
_RELATIVE = {
    rf"!\[[^\]]*\]\({_NOT_RELATIVE}|<img[^>]*src=[\"']{_NOT_RELATIVE}": (
        "an image by relative path, which Colab cannot load; draw it with figure()"
    ),
    rf"(?<![!\w\]])\[[^\]]+\]\({_NOT_RELATIVE}[^\s)]+\)": "a relative link, which leads nowhere in Colab",
}


def require_clean(course: Sources, chapter: Chapter) -> None:
    if found := find_errors(course, chapter):
        listed = "".join(f"\n  - {error}" for error in found)
        raise UsageError(f"{course.chapter_path(chapter.name)} cannot be released:{listed}")


def find_errors(course: Sources, chapter: Chapter) -> list[str]:
    if faults := list(self_check_errors(course.chapter_text(chapter.name))):
        return faults  # a question that is not closed hides the cells after it, which would look missing
    found = [] if chapter.title or course.assignment else ["It must open with its title, as `# N. Title`."]
    found += _reuse_errors(course, chapter)
    found += _question_errors(course, chapter)
    for text in chapter.sources("markdown"):
        found += _markdown_errors(course, chapter, with_self_checks(text))
    for text in chapter.sources("code"):
        found += _code_errors(course, chapter, text)
    for exercise in course.exercises.values():
        if exercise.chapter == chapter.name:
            found += _exercise_errors(course, chapter, exercise)
    return found


def _reuse_errors(course: Sources, chapter: Chapter) -> Iterator[str]:
    earlier = [exercise.name for exercise in course.graded() if exercise.chapter < chapter.name]
    for name in chapter.reuses:
        if name not in earlier:
            yield f"`reuses` names {name}, which is not an exercise of an earlier chapter."


def _question_errors(course: Sources, chapter: Chapter) -> Iterator[str]:
    taken = {f"{name}{part}" for name in course.exercises for part in ("", "-correctness", "-speed")}
    for cell in chapter.cells:
        try:
            question = task_question(cell.metadata, cell.source)
        except UsageError as error:
            yield str(error)
            continue
        if question and cell.cell_type != "markdown":
            yield f"The task cell {question.name} must be a Markdown cell."
        elif question and question.name in taken:
            yield f"The task cell {question.name} has the name of an exercise or of another task cell."
        elif question:
            taken.add(question.name)
        elif ANY_SCHEME_MARKER.search(cell.source):
            yield f"The cell {_quote(cell.source)} has a mark scheme, which only a task cell hides."


def _markdown_errors(course: Sources, chapter: Chapter, text: str) -> Iterator[str]:
    for name in EXERCISE_LINE.findall(text):
        if name not in _graded_names(course, chapter):
            yield f"`<!-- exercise: {name} -->` names no exercise of this chapter."
    if _ANY_MARKER.search(text):
        yield f"A solution marker in Markdown hides nothing: {_quote(text)}"
    for line, is_prose in markdown_lines(text):
        if is_prose:
            plain = _INLINE_CODE_OR_MATHS.sub("", line)
            faults = [fault for pattern, fault in _MYST.items() if re.search(pattern, line)]
            faults += [fault for pattern, fault in _RELATIVE.items() if re.search(pattern, plain)]
            yield from (f"{_quote(line)} has {fault}." for fault in faults)


def _code_errors(course: Sources, chapter: Chapter, text: str) -> Iterator[str]:
    lines = [line for line in text.splitlines() if _ANY_MARKER.search(line)]
    markers = [marker.upper() for marker in _ANY_MARKER.findall(text)]
    if misspelt := [line for line in lines if not _EXACT_MARKER.match(line)]:
        yield f"{_quote(misspelt[0])} must be a line of its own, such as `// BEGIN SOLUTION`."
    elif markers != ["BEGIN", "END"] * (len(markers) // 2):
        yield f"The solution markers in the cell {_quote(text)} do not pair up."
    elif markers and Cell.parse(text).answers not in _graded_names(course, chapter):
        yield f"The cell {_quote(text)} has solution markers, but is not an exercise of this chapter."
    if re.search(r"^%(?:re)?load_ext warplab\b", text, re.MULTILINE):
        yield "Leave out `%load_ext warplab`: the generated setup cell runs it."
    call = lone_call(text)
    if call and call[0] in CHECKS and call[1] not in course.exercises:
        yield f"{_quote(text)} names no exercise."


def _exercise_errors(course: Sources, chapter: Chapter, exercise: Exercise) -> Iterator[str]:
    name = exercise.name
    code = chapter.sources("code")
    magic = MAGIC_OF[exercise.kind]
    places = [index for index, text in enumerate(code) if Cell.parse(text).answers == name]
    if len(places) != 1 or Cell.parse(code[places[0]]).magic != magic:
        yield f"{name} needs exactly one cell that begins `%%{magic} {name}`."
        return
    if exercise.worked:
        return
    if not solution_regions(code[places[0]]) and course.starter(exercise) is None:
        yield f"{name} has neither solution markers nor a starter, so students would be given the answer."
    if EXERCISE_LINE.findall("\n".join(chapter.sources("markdown"))).count(name) != 1:
        yield f"{name} needs exactly one line `<!-- exercise: {name} -->`, after its task."
    for function, part in CHECKS.items():
        checks = [index for index, text in enumerate(code) if lone_call(text) == (function, name)]
        if part == "speed" and exercise.speed is None:
            if checks:
                yield f'{name} has no speed marks, so it cannot have a cell `{function}("{name}")`.'
        elif len(checks) != 1 or checks[0] < places[0]:
            yield f'{name} needs exactly one cell that holds only `{function}("{name}")`, after its answer.'


def _graded_names(course: Sources, chapter: Chapter) -> list[str]:
    return [exercise.name for exercise in course.graded(chapter.name) if exercise.chapter == chapter.name]


def _quote(text: str) -> str:
    """Enough of `text` for its author to find it."""
    return repr(text.strip().splitlines()[0][:70])
