"""A table of projects, as spreadsheets save it."""

import pytest

from logs import write

CLEAN = """project,leader,discipline,hours,start,end,denied,publications
p1,"Doe, A",Physics,1500000,2025-01-13,2025-06-30,no,3
p2,Bø,Physics,2500.25,2025-04-01,2025-09-30,yes,
"""


def imported(account, text, *words):
    account.jobsight("projects", "import", write(account, "table", text), *words)
    return account.ask("projects")


def test_what_is_read(me):
    first, second = imported(me, CLEAN)
    assert first == {"project": "p1", "leader": "Doe, A", "discipline": "Physics", "cluster": None,
                     "cpu_hours": 1500000,
                     "gpu_hours": None, "start": "2025-01-13", "end": "2025-06-30", "denied": False,
                     "publications": 3}
    assert (second["denied"], second["cpu_hours"], second["publications"]) == (True, 2500.25, None)


@pytest.mark.parametrize("text", [
    "\ufeffProjects of 2025;;\r\n;;\r\nPROJECT;Leader;Discipline;Hours granted;Start;End;Denied;Publications\r\n"
    "P1;Doe, A;PHYSICS;1.500.000;13.01.2025;30.06.2025;NO;3\r\n;;;;;;;\r\n\r\n"
    "P2;Bø;Physics;2500,25;01.04.2025;30.09.2025;Yes;\r\nGrand total:;;;1.502.500,25;;;;\r\n",
    "Account\tPI\tField\tCore-hours\tFrom\tTo\tApproved\tPapers\n"
    "p1\tDoe, A\tPhysics\t1,500,000\t1/13/2025\t6/30/2025\tTRUE\ta; b; c\n"
    "p2\tBø\tphysics\t2,500.25\t4/1/25\t9/30/25\tFALSE\tN/A\n",
    "status;end;start;project;leader;discipline;hours;publications\n"
    "granted;30 June 2025;13-Jan-25;p1;Doe, A;Physics;1\u00a0500\u00a0000;3,0\n"
    'Denied;"Sep 30, 2025";2025/04/01 00:00:00; p2 ;Bø;Physics;2 500,25;-\n;;;Source: the board\n'],
    ids=["semicolons", "tabs", "typed"])
def test_another_spelling_gives_the_same(me, other, text):
    assert imported(me, text) == imported(other, CLEAN)


@pytest.mark.parametrize("text, cause", [
    ("project,start\np,03/04/2025\n", "table:2: '03/04/2025' could have the day or the month first"),
    ("project;hours\np;1,500\n", "could have thousands or decimals"),
    ("project,hours\np,lots\n", "'lots' is no number"),
    ("project,hours\np,-5\n", "is no number"), ("project,end\np,2025-02-30\n", "no day of the calendar"),
    ("project,start,end\np,2025-05-01,2025-04-01\n", "before the start"), ("project,period\np,spring\n", "2025-Q1"),
    ("project,status\np,yes\n", "whether it was denied"),
    ("project,hours\np,1\nP,2\n", "table:3: 'P' has an earlier row"),
    ("project,hours\n,1\n", "name is missing"), ("project,hours\np,1,5\n", "more cells than headings"),
    ('project,leader\np,"Doe\n', "quote is not closed"), ("a,b\n1,2\n", "no line names the columns"),
    ('project,leader\np,"Doe""', "quote is not closed"),
    ("project,hours\n", "no project"), ("project,start\np,25-03-01\n", "year first or last"),
    ("project,approved\np,\n", "whether it was denied")])
def test_what_is_ambiguous_or_wrong_is_named_and_changes_nothing(me, text, cause):
    before = imported(me, CLEAN)
    assert cause in me.jobsight("projects", "import", "--replace", write(me, "table", text), status=1).stderr
    assert me.ask("projects") == before


def test_a_table_may_end_in_an_empty_quoted_cell_with_no_line_end(me):
    assert imported(me, '"project","hours","leader"\n"p1","5",""')[0]["cpu_hours"] == 5


def test_the_best_heading_names_the_project(me):
    assert imported(me, "Name,Account,Hours\nOcean modelling,p1,5\n")[0]["project"] == "p1"


def test_another_encoding_is_named(me):
    (me.home / "table").write_bytes(CLEAN.encode("cp1252"))
    assert "CSV UTF-8" in me.jobsight("projects", "import", "table", status=1).stderr


def test_a_column_that_is_not_read_is_named(me):
    assert "'Huors'" in me.jobsight("projects", "import", write(me, "table", "project,leader,Huors\np,a,5\n")).stderr


def test_importing_again_updates_adds_or_replaces(me):
    def hours(text, *words):
        return [(row["project"], row["cpu_hours"]) for row in imported(me, f"project,period,hours\n{text}", *words)]

    assert hours("a,2025-Q1,1\nb,2025,2\n") == [("a", 1), ("b", 2)]
    assert hours("a,2025-Q1,3\na,2025-Q2,4\n") == [("a", 3), ("a", 4), ("b", 2)]
    me.jobsight("projects", "remove", "A")
    assert "no project" in me.jobsight("projects", "remove", "a", status=1).stderr
    assert hours("c,2025,5\n") == [("b", 2), ("c", 5)]
    assert hours("d,2025,6\n", "--replace") == [("d", 6)]
