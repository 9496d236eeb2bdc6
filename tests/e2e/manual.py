"""The pages of the manual, and the examples in them."""

import functools
import re
import textwrap

from harness import ROOT

REFERENCE = ROOT / "docs/reference.md"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n((?s:.*?))^ *```$|^((?: {4}.*\n)+)", re.MULTILINE)


def blocks(page, *languages):
    """The texts of a page's blocks of code. One without a language is ini if it begins with a heading, and else sh."""
    for language, fenced, indented in BLOCK.findall(page.read_text()):
        text = textwrap.dedent(fenced or indented)
        if (language or ("ini" if text.startswith("[") else "sh")) in languages:
            yield text


def commands(page):
    """Each command of those blocks, on one line and without its comment."""
    lines = "".join(blocks(page, "sh", "bash", "shell", "console")).replace("\\\n", "").splitlines()
    return [command for line in lines if (command := " ".join(re.sub(r"(^|\s)#.*", "", line).split()))]


def prose(page):
    return BLOCK.sub("", page.read_text())


@functools.cache
def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)}
