"""The report on a period: its figures, what the public one leaves out, and that the page stands alone."""

import re
from html.parser import HTMLParser

import pytest

from logs import accounting, load, local, write
from made_up_site import DAY, HOUR, host, samples, task

MARKUP = "<script>SECRET&</script>"
PROJECTS = f"""project,leader,discipline,hours,period,denied,publications
secret-a,SECRET {MARKUP},Physics,3100,2025-03,no,2
secret-b,SECRET,Physics,,2025-03,no,1
secret-c,SECRET,SECRET-field,,2025-03,no,4
secret-e,SECRET,Assyriology,,2025-03,no,1
secret-f,SECRET,Assyriology,,2025-03,no,1
secret-d,SECRET,Biology,500,2025-03,yes,
"""


@pytest.fixture(scope="module")
def site(lasting_account):
    """Ten hours of two nodes in March, of which one is down for five; and two hours in February."""
    account = lasting_account()
    users = ["SECRET-1", "SECRET-2", MARKUP, "SECRET-4"]
    tasks = [task(10, 5, user=user, job=100 + i, gib=15, batch=True, cmd="SECRET-cmd") for i, user in enumerate(users)]
    load(account, host("c1", at=-3 * DAY), host("g1", 2), samples("c1", 10, *tasks),
         samples("g1", 2.5, task(2, 1, user="SECRET-5", job=7, cards=[0], card_pct=50)), samples("g1", 2.5, start=7.5),
         samples("c1", 2, task(2, 4, -48, job=50, batch=True), start=-48),
         accounting(*({"JobID": 100 + i, "User": user, "NodeList": "c1", "Account": f"secret-{'aabc'[i]}",
                       "AllocTRES": "cpu=10,mem=20G,node=1", "Submit": local(-i * HOUR), "End": local(10 * HOUR),
                       "Partition": "SECRET-partition" if i == 3 else "normal"} for i, user in enumerate(users))))
    account.jobsight("projects", "import", write(account, "projects", PROJECTS))
    return account


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.rows, self.text = set(), set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        self.text += data
        if self.lasttag in ("td", "th") and data.strip():
            self.rows[-1].append(data)


def report(account, *words):
    return account.jobsight("report", "--period", "2025-03", *words).stdout


def test_its_figures(site):
    """The records cover 20 hours of March. c1 is silent for the first ten, and g1, which came then, for five."""
    page = Page(report(site))
    for row in (["hpc.example", "2", "80", "202", "33%", "17%", "50%"], ["Card 24", "1", "1", "2", "1.0", "50%"],
                ["hpc.example", "normal", "3", "60 min", "2 h", "2 h"], ["secret-a", "2", "100", "0", "50%"],
                ["SECRET-1", "1", "50", "0", "25%"], ["secret-a", f"SECRET {MARKUP}", "83", "200", "240%"],
                ["Physics", "2", "3"], ["Physics", "3", "150", "0", "74%"], ["Core-hours", "400", "200", "50%"],
                ["1 to 2", "10", "91%"], ["16 to 24", "1", "100%"], ["9 to 32", "10", "91%"]):
        assert row in page.rows
    assert ["hpc.example", "2025-02 (in part)", "8"] in [row[:3] for row in page.rows]
    assert "1 was denied, for 500 core-hours" in page.text
    assert "Network traffic of each node was not measured" in page.text


def test_the_page_stands_alone_and_names_stay_text(site):
    text = report(site)
    page = Page(text)
    assert MARKUP in page.text and "svg" in page.tags and "@media print" in text
    assert not page.tags & {"script", "link", "img", "iframe"} and not page.attributes & {"src", "href"}
    assert not re.search(r"url\(|@import|\bnan\b|\binf\b", text)


@pytest.mark.parametrize("form", ["html", "text"])
def test_the_public_one_identifies_nobody(site, form):
    named, public = report(site, "--fmt", form), report(site, "--fmt", form, "--public")
    assert all(word in named for word in ("SECRET-1", "secret-a", "SECRET-field", "SECRET-partition", "SECRET-cmd"))
    assert "secret" not in public.lower() and "Physics" in public
    assert "500 core" not in public and "Assyriology" in named and "Assyriology" not in public


def test_a_files_name_chooses_the_form_and_a_failure_keeps_the_old_file(site):
    for name in ("report.html", "report.txt"):
        report(site, "-o", name)
    assert (site.home / "report.html").read_text() == report(site)
    assert "no jobs" in site.jobsight("report", "--period", "2024", "-o", "report.txt", status=1).stderr
    text = (site.home / "report.txt").read_text()
    assert text == report(site, "--fmt", "text") and max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("period", ["2025-Q1", "2025q1", "2025"])
def test_a_longer_period_has_all_of_its_work(site, period):
    assert "210 core-hours" in " ".join(site.jobsight("report", "--period", period, "--fmt", "text").stdout.split())


def test_accounting_alone_gives_a_report(me):
    load(me, accounting({"JobID": 1}))
    assert "Half of the 1 batch" in report(me, "--fmt", "text")


def test_without_accounting_no_grant_is_called_unused(me):
    load(me, samples("c1", 2, task(2, batch=True)))
    me.jobsight("projects", "import", write(me, "projects", PROJECTS))
    assert "Use cannot be set against grants" in report(me) and "was charged" not in report(me)
    assert "browser" in me.jobsight("report", "-o", "report.pdf", status=2).stderr
