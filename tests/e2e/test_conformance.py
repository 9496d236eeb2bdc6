"""sonalyze's recorded answers, on its own and Sonar's real logs.

The cases are not part of this project. They are used if JOBSIGHT_CONFORMANCE, or ../shared/conformance, has them.
"""

import json
import os
import re
from pathlib import Path

import pytest

from harness import ROOT

SUITE = Path(os.environ.get("JOBSIGHT_CONFORMANCE", ROOT.parent / "shared/conformance"))


def cases():
    path = SUITE / "cases.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def needs_only_samples(case):
    return case["args"][0] == "jobs" and not re.search("config-file|jobanalyzer-dir", " ".join(case["args"]))


def assert_same(output, expected):
    if expected.startswith("["):
        assert json.loads(output) == json.loads(expected)
    else:
        assert output == expected


@pytest.mark.parametrize("case", cases(), ids=lambda case: case["name"])
def test_logs_in_place_give_the_answer_of_the_case(me, case):
    done = me.run("sonalyze", *case["args"], cwd=SUITE)
    assert_same(done.stdout, case["stdout"])


@pytest.mark.parametrize("case", filter(needs_only_samples, cases()), ids=lambda case: case["name"])
def test_imported_logs_give_the_jobs_of_the_case(me, case):
    line = re.sub(r"--?data-dir[=\0]([^\0]+)\0(.*)", r"\2\0--\0\1".replace(r"\0", "\0"), "\0".join(case["args"]))
    flags, _, paths = line.partition("\0--\0")
    me.jobsight("import", *paths.split("\0"), cwd=SUITE)
    window = [] if "-from" in flags else ["-from", "2020-01-01"]
    assert_same(me.run("sonalyze", *flags.split("\0"), *window).stdout, case["stdout"])
