"""What sonalyze 0.15.0 answered, on made-up logs.

More cases, on Sonar's and sonalyze's own logs, are not part of this project. They are used if JOBSIGHT_CONFORMANCE,
or ../shared/conformance, has them.
"""

import json
import os
import re
from pathlib import Path

import pytest

from harness import ROOT

OWN = ROOT / "tests/conformance"
FOREIGN = Path(os.environ.get("JOBSIGHT_CONFORMANCE", ROOT.parent / "shared/conformance"))


def cases():
    found = {}
    for suite in (FOREIGN, OWN):
        for line in (suite / "cases.jsonl").read_text().splitlines() if suite.exists() else []:
            case = json.loads(line)
            found[case["name"]] = {**case, "suite": suite}
    return list(found.values())


def needs_only_samples(case):
    return case["args"][0] == "jobs" and not re.search("config-file|jobanalyzer-dir", " ".join(case["args"]))


def assert_same(output, expected):
    if expected.startswith("["):
        assert json.loads(output) == json.loads(expected)
    else:
        assert output == expected


@pytest.mark.parametrize("case", cases(), ids=lambda case: case["name"])
def test_logs_in_place_give_the_answer_of_the_case(me, case):
    done = me.run("sonalyze", *case["args"], cwd=case["suite"])
    assert_same(done.stdout, case["stdout"])


@pytest.mark.parametrize("case", filter(needs_only_samples, cases()), ids=lambda case: case["name"])
def test_imported_logs_give_the_jobs_of_the_case(me, case):
    line = re.sub(r"--?data-dir[=\0]([^\0]+)\0(.*)", r"\2\0--\0\1".replace(r"\0", "\0"), "\0".join(case["args"]))
    flags, _, paths = line.partition("\0--\0")
    me.jobsight("import", *paths.split("\0"), cwd=case["suite"])
    window = [] if "-from" in flags else ["-from", "2020-01-01"]
    assert_same(me.run("sonalyze", *flags.split("\0"), *window).stdout, case["stdout"])
