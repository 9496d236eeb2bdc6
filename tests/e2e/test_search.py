"""Finding things by a part of their names."""

import pytest

from logs import accounting, load
from made_up_site import samples, task


@pytest.fixture(scope="module")
def site(lasting_account):
    account = lasting_account()
    load(account, samples("gpu7", 1, task(1, job=4312, user="Åse", cmd="vasp_std", batch=True), task(1, job=88)),
         *(samples(f"c{i}", 0) for i in (*range(100, 110), 10)),
         accounting({"JobID": 4312, "User": "Åse", "JobName": "Relax-slab", "NodeList": "gpu7"}))
    return account


@pytest.mark.parametrize("text, found", [
    ("EXAMPLE", [("cluster", "hpc.example")]), ("pu7", [("node", "gpu7")]), ("åS", [("user", "Åse")]),
    ("asp", [("program", "vasp_std")]), ("431", [("job", "4312")]), ("x-sl", [("job", "4312")]), (".*", []), ("%", [])])
def test_a_part_of_a_name(site, text, found):
    assert [(row["kind"], row["name"]) for row in site.ask("search", text)] == found


def test_the_exact_name_comes_first_and_the_rest_is_cut_short(site):
    assert [row["name"] for row in site.ask("search", "c10")] == ["c10", "c100", "c101", "c102", "c103", "c104"]


def test_a_job_outside_the_queue_names_its_host(site):
    assert [site.ask("search", job)[0]["host"] for job in (88, 4312)] == ["gpu7", None]
