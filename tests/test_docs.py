"""The Python blocks of the README and the manual run as written, and their links lead somewhere.

A page's blocks share one namespace and an empty folder. A block with `>>>` prompts must also print
what it shows. `<!-- not run: REASON -->` on the line above a block leaves it out.
"""

import doctest
import re
import sys
import textwrap
import types
from pathlib import Path

import matplotlib
import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
BLOCK = re.compile(
    r"(?P<not_run><!-- not run: .+ -->\s*)?^(?P<indent> *)```python\n(?P<code>(?s:.*?))^ *```$",
    re.MULTILINE,
)


def page_name(page):
    return page.relative_to(ROOT).as_posix()


def python_blocks(page):
    """Return each block's code, and the number of lines before it."""
    text = page.read_text(encoding="utf-8")
    return [
        (textwrap.dedent(block["code"]), text.count("\n", 0, block.start("code")))
        for block in BLOCK.finditer(text)
        if not block["not_run"]
    ]


def run_page(page, namespace):
    for code, offset in python_blocks(page):
        if code.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(code, {}, page.name, str(page), offset)
            session.globs = namespace
            runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
            outcome = runner.run(session, clear_globs=False)
            assert not outcome.failed, f"{page.name}, line {offset}: see the captured output"
        else:
            exec(compile("\n" * offset + code, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page)], ids=page_name)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    from matplotlib import pyplot

    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("page")  # dataclasses and pickle look up what a page defines
    monkeypatch.setitem(sys.modules, module.__name__, module)
    try:
        run_page(page, vars(module))
    finally:
        pyplot.close("all")


@pytest.mark.parametrize(
    ("code", "error"), [("1 / x", ZeroDivisionError), (">>> x\n1", AssertionError)]
)
def test_a_wrong_block_fails_unless_it_is_marked(tmp_path, code, error):
    page = tmp_path / "page.md"
    page.write_text(f"```python\nx = 0\n```\n\n```python\n{code}\n```\n")
    with pytest.raises(error):
        run_page(page, {})
    page.write_text(f"<!-- not run: it is wrong -->\n```python\n{code}\n```\n")
    assert python_blocks(page) == []


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_to_files(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
