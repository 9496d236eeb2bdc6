"""The manual must name everything that the programs offer."""

import re

import pytest

from harness import PLAIN_BUILD, ROOT
from manual import PAGES, REFERENCE, anchors, prose


@pytest.fixture(scope="module")
def reader(lasting_account):
    account = lasting_account()
    account.leave_sanitizers()
    return account


@pytest.fixture(scope="module")
def helps(reader):
    verbs = re.findall(r"^  (?!help|version)(\w+) ", reader.jobsight("help").stdout, re.MULTILINE)
    return {**{verb: reader.jobsight("help", verb).stdout for verb in verbs},
            **{name: reader.run(name, "--help").stdout for name in ("jobsight-agent", "jobsight-server")}}


def test_the_reference_is_up_to_date(me):
    made = me.run(ROOT / "scripts/make-reference", PLAIN_BUILD).stdout
    assert REFERENCE.read_text().splitlines() == made.splitlines(), "run 'make reference'"


def test_the_reference_leads_from_each_verb_to_all_its_options_and_fields(reader, helps):
    parts = re.split(r"^##+ (.*)\n", REFERENCE.read_text(), flags=re.MULTILINE)
    sections = {heading.lower(): text for heading, text in zip(parts[1::2], parts[2::2])}
    assert len(helps) > 50
    for verb, text in helps.items():
        names = re.findall(r"^  (?!--help)(-[\w-]+)", text, re.MULTILINE)
        if "--fmt help" in text:
            names += re.findall(r"^  (\S+).*\n      ", reader.jobsight(verb, "--fmt", "help").stdout, re.MULTILINE)
        linked = [sections[title] for title in re.findall(r"\[([\w ]+)\]\(#", sections[verb])]
        rows = re.findall(r"^\| `([^ ,`]+)", "".join([sections[verb], *linked]), re.MULTILINE)
        assert names and set(names) <= set(rows), verb


def test_help_fits_a_terminal(helps):
    assert [line for text in helps.values() for line in text.splitlines() if len(line) > 80] == []


def test_every_key_of_a_report_is_explained(me):
    me.jobsight("run", "true")
    page = (ROOT / "docs/report.md").read_text()
    assert [key for key in me.ask("job") if f"`{key}`" not in page] == []


def test_every_setting_is_explained_with_its_default(reader):
    explained, sections = {}, []
    for heading, keys, default in re.findall(r"^\|(.*?)\|(.*?)\|(.*?)\|.*\|$", prose(ROOT / "docs/settings.md"),
                                             re.MULTILINE):
        sections = re.findall(r"`\[(\w+)\]`", heading) or sections
        for key in re.findall(r"`(.+?)`", keys):
            explained.update({(section, key): default for section in sections})
    settings = reader.ask("settings")
    assert len(settings) > 20
    assert [row for row in settings if (row["section"], row["key"]) not in explained
            or row["value"] and f"`{row['value']}`" not in explained[row["section"], row["key"]]] == []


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
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
