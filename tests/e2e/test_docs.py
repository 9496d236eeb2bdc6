"""The manual must name everything that the programs offer."""

import re

import pytest

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def verbs(account):
    return re.findall(r"^  (\w+) ", account.jobsight("help").stdout, re.MULTILINE)


def is_named(word):
    return re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", MANUAL)


def test_every_option_is_in_the_manual(me):
    helps = [me.jobsight("help", verb).stdout for verb in verbs(me) if verb not in ("help", "version")]
    helps += [me.run(program, "--help").stdout for program in ("jobsight-agent", "jobsight-server")]
    options = {option for text in helps for option in re.findall(r"^  (-[\w-]+)", text, re.MULTILINE)}
    assert len(options) > 30
    assert [option for option in options if not is_named(re.sub(r"^(--m..)-cpu-", r"\1-X-", option))] == []
    assert max(len(line) for text in helps for line in text.splitlines()) <= 80


@pytest.mark.parametrize("verb", ["jobs", "load", "profile", "sacct", "runs", "software"])
def test_every_field_is_in_the_manual(me, verb):
    fields = re.findall(r"^  (\S+).*\n      ", me.jobsight(verb, "--fmt", "help").stdout, re.MULTILINE)
    assert len(fields) > 10
    assert [field for field in fields if f"`{re.sub('-avg$|-peak$', '', field)}`" not in MANUAL] == []


def test_every_key_of_a_report_is_in_the_manual(me):
    me.jobsight("run", "true")
    assert [key for key in me.ask("job") if f"`{key}`" not in MANUAL] == []


def test_every_setting_is_in_the_manual():
    keys = re.findall(r'{"\w+", "([\w-]+)", AT', (ROOT / "src/base/settings.c").read_text())
    assert len(keys) > 20
    assert [key for key in keys if f"`{key}`" not in (ROOT / "docs/settings.md").read_text()] == []


def test_every_variable_that_the_census_reads_is_in_the_manual():
    names = re.findall(r'{"(\w+)", VARIABLE', (ROOT / "src/note/variables.c").read_text())
    assert len(names) > 10
    assert [name for name in names if f"`{name}`" not in (ROOT / "docs/software.md").read_text()] == []


def test_every_metric_is_in_the_format():
    metrics = re.findall(r"X\(\d+, (\w+),", (ROOT / "src/model/metric.h").read_text())
    page = (ROOT / "docs/format.md").read_text()
    assert len(metrics) > 50
    assert [metric for metric in metrics if f"`{metric}`" not in page and not metric.startswith("DISK_")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
