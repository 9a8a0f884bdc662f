"""Runs the manual: on each page, its `fabcore` commands and Python blocks, in order.

A TOML block that opens with `# NAME.toml` is saved under that name. A block that needs a real
tenant follows the comment `<!-- needs a tenant -->`.
"""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- needs [^>]*-->\n)?```(\w*)\n(.*?)```", re.DOTALL)


def blocks(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for skipped, language, code in found if not skipped]


def has_examples(page):
    return any(kind == "python" or re.search("(?m)^fabcore ", code) for kind, code in blocks(page))


@pytest.mark.parametrize("page", [*filter(has_examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in blocks(page):
        if language == "toml" and (name := re.match(r"# (\S+\.toml)\n", code)):
            Path(name[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, names)
        elif language == "sh":
            for line in re.findall(r"(?m)^fabcore (.*)", code.replace("\\\n", " ")):
                ran = cli(*shlex.split(line, comments=True))
                assert ran.exit_code == 0, f"fabcore {line}\n{ran.output}"
                for figure in re.findall(r"# (\$[\d,.]+)$", line):
                    assert figure in ran.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
