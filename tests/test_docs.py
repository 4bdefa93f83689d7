"""Every Python block of the README and the manual runs, and so does every tutorial."""

import re
import runpy
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_snippets(page, monkeypatch):
    text, module = page.read_text("utf-8"), types.ModuleType("snippets")
    monkeypatch.setitem(sys.modules, "snippets", module)
    for block in BLOCK.finditer(text):
        code = "\n" * text.count("\n", 0, block.start(1)) + block[1]  # so that a traceback names the page's line
        exec(compile(code, str(page), "exec"), vars(module))


@pytest.mark.filterwarnings("ignore:.*non-interactive")
@pytest.mark.parametrize("tutorial", sorted(ROOT.glob("tutorials/[0-9]*.py")), ids=lambda path: path.stem)
def test_tutorial(tutorial):
    runpy.run_path(str(tutorial), run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
