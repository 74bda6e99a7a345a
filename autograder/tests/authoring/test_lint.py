import pytest

from authoring.toy import CHAPTER
from warplab.authoring.notebooks import student_notebook
from warplab.errors import UsageError

WORDS = "Opening words."

SLIPS = {
    "no title": ("# 90. A toy", "", "must open with its title"),
    "no answer cell": ("%%cuda toy_triple", "%%cuda toy_tripple", "one cell that begins `%%cuda toy_triple`"),
    "no example cell": ("%%cuda toy_copy", "%%cuda other", "one cell that begins `%%cuda toy_copy`"),
    "wrong magic": ("%%answer toy_middle", "%%cuda toy_middle", "begins `%%answer toy_middle`"),
    "no check": ('check("toy_triple")', "pass", 'holds only `check\\("toy_triple"\\)`'),
    "check not alone": ('check("toy_middle")', 'x = 1\ncheck("toy_middle")', "holds only `check"),
    "check twice": ('figure("90/sketch")', 'check("toy_middle")', "exactly one cell that holds only"),
    "no speed check": ('check_speed("toy_triple")', "pass", "holds only `check_speed"),
    "speed check with no marks": ('figure("90/sketch")', 'check_speed("toy_middle")', "has no speed marks"),
    "check of nothing": ('figure("90/sketch")', 'check("nothing")', "names no exercise"),
    "no exercise line": ("<!-- exercise: toy_middle -->", "", "one line `<!-- exercise: toy_middle -->`"),
    "unknown exercise line": (WORDS, "<!-- exercise: toy_copy -->", "names no exercise of this chapter"),
    "no end marker": ("  // END SOLUTION\n", "", "do not pair up"),
    "no begin marker": ("  // BEGIN SOLUTION\n", "", "do not pair up"),
    "nested markers": (
        "  float original = x[slot];\n  y[slot] = original +",
        "// BEGIN SOLUTION\n+",
        "pair up",
    ),
    "misspelt marker": ("// END SOLUTION", "//end solution", "must be a line of its own"),
    "markers in an example": (
        "  y[slot] = original;",
        "// BEGIN SOLUTION\n// END SOLUTION",
        "is not an exercise of this chapter",
    ),
    "marker in Markdown": (WORDS, "```cpp\n// BEGIN SOLUTION\n```", "hides nothing"),
    "own load_ext": ('figure("90/sketch")', "%load_ext warplab", "setup cell runs it"),
    "directive": (WORDS, "```{note}\nA note.\n```", "MyST directive"),
    "colon directive": (WORDS, ":::{note}\nA note.\n:::", "MyST directive"),
    "role": (WORDS, "See {ref}`there`.", "MyST role"),
    "label": (WORDS, "(there)=", "MyST label"),
    "image": (WORDS, "![a plot](plot.png)", "image by relative path"),
    "html image": (WORDS, '<img alt="" src="../plot.png">', "image by relative path"),
    "link": (WORDS, "See [the setup](../../book/setup.md).", "relative link"),
    "own answer reused": ("# 90.", "---\nwarplab: {reuses: [toy_triple]}\n---\n# 90.", "earlier chapter"),
    "reuses is no list": ("# 90.", "---\nwarplab: {reuses: toy_triple}\n---\n# 90.", "front matter must say"),
    "broken front matter": ("# 90.", "---\nwarplab: {reuses: [\n---\n# 90.", "90-toy.md"),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_is_named(toy, slip):
    old, new, message = SLIPS[slip]
    toy.edit(old, new)
    with pytest.raises(UsageError, match=message):
        student_notebook(toy.course, CHAPTER)


def test_an_answer_with_nothing_to_hide_it_is_refused(toy):
    (toy.root / "solutions" / CHAPTER / "starters" / "toy_middle.py").unlink()
    with pytest.raises(UsageError, match="students would be given the answer"):
        student_notebook(toy.course, CHAPTER)


@pytest.mark.parametrize(
    "text",
    [
        "See [the guide](https://example.org/a_(b)) and [above](#a-section).",
        "Call `table[i](x)`, or write $f[i](x)$.",
        "It returns `{grid}` and `{block}`, or `a {b}` then `c`.",
        "```cpp\nreturn {grid}`x`;\ncalls[i](x);\n```",
    ],
)
def test_ordinary_markdown_passes_unchanged(toy, text):
    toy.edit(WORDS, text)
    assert student_notebook(toy.course, CHAPTER).cells[0].source.endswith(text)
