"""A site's own rule files."""

import pytest

from logs import load, write
from test_findings import job


@pytest.fixture
def judge(me):
    """What a serial job of alice's, in the partition "normal", is told under some rules."""
    load(me, *job({"cores": 1}, QOS="low"))

    def findings(text, key="rule"):
        write(me, ".config/jobsight/rules.d/site.rules", text)
        ran = me.jobsight("job", 100, "--json")
        assert ran.stderr == ""
        return [finding[key] for finding in me.ask("job", 100)["findings"]]

    return findings


OWN_RULE = """
[rule long-solver]
$long = 30m
when = cmd =~ 'solver' and
    runtime > $long
evidence = It ran for {runtime}, at {cpu-eff}.
"""


def test_a_new_rule_is_no_code(judge):
    assert judge(OWN_RULE) == ["serial-code", "long-solver"]
    assert judge(OWN_RULE, "evidence")[1] == "It ran for 1h00m, at 25%."
    assert judge(OWN_RULE + "hides = serial-*\n") == ["long-solver"]


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text, str.strip,
    lambda text: text.replace("\n", "\n\t"), lambda text: text.replace("when =", "When=").replace("[rule", "[Rule"),
    lambda text: "; Ours\n" + text.replace("evidence", "# Why\n\nevidence"),
    lambda text: text.replace("30m", "30m  # or more"), lambda text: text.replace(" = ", "\u00a0= "),
], ids=["CRLF", "BOM", "no last line end", "indented", "letter case", "comments", "comment after", "pasted"])
def test_a_file_as_people_type_it(judge, save):
    assert judge(save(OWN_RULE)) == ["serial-code", "long-solver"]


@pytest.mark.parametrize("text, rules", [
    ("[rule serial-code]\nenabled = no", ["low-cpu-use"]),
    ("[rule serial-code partition normal]\n$most = 0.9", ["low-cpu-use"]),
    ("[rule serial-code partition other]\n$most = 0.9", ["serial-code"]),
    ("[rule serial-code cluster hpc.example]\n$most = 0.9", ["low-cpu-use"]),
    ("[rule serial-code partition normal]\n$most = 2\n[rule serial-code]\n$most = 0.9", ["serial-code"]),
    ("[rule *]\nexempt-users = bob, al*", []),
    ("[rule serial-code]\nexempt-users = alice", []),
    ("[rule *]\nexempt-users = bob", ["serial-code"]),
    ("[rule *]\nexempt-accounts = proj", []),
    ("[rule *]\nexempt-qos = low", []),
    ("[rule *]\nexempt-partitions = normal", []),
])
def test_thresholds_and_exemptions(judge, text, rules):
    assert judge(text) == rules


def test_severity_is_the_sites_to_change(judge):
    assert judge("[rule serial-code]\nseverity = note", "severity") == ["note"]


@pytest.mark.parametrize("line, culprit, complaint", [
    ("when = runtime > 1h and cpu-ef < 5%", "cpu-ef", "cpu-eff"),
    ("when = runtime > $lang", "$lang", "not set"),
    ("when = runtime > 4G", None, "rule mine"),
    ("when = (runtime > 1h", None, ")"),
    ("when = findings != ''", "findings", "no rule can use it"),
    ("evidence = It took {runtim}.", "runtim", "runtime"),
    ("evidence = It took {runtime.", "{runtime", "not closed"),
    ("severity = fatal", "fatal", "warning"),
    ("whn = batch", "whn", "when"),
    ("when batch", "batch", "KEY = VALUE"),
])
def test_a_mistake_is_shown_with_file_rule_and_caret(me, line, culprit, complaint):
    others = [text for text in ("when = batch", "evidence = Seen.") if text.split()[0] != line.split()[0]]
    write(me, "site.rules", "\n".join(["[rule mine]", line, *others]))
    message, shown, caret = me.jobsight("rules", "--check", "site.rules", status=1).stderr.splitlines()[:3]
    assert "site.rules:2: rule mine: " in message and complaint in message
    assert caret.endswith("^") and shown[len(caret) - 1:].startswith(culprit or "")


def test_a_misspelt_threshold_or_rule_is_no_silent_change(me):
    write(me, "site.rules", "[rule low-cpu-use]\n$nots = 5%\n")
    assert "$nots" in me.jobsight("rules", "--check", "site.rules", status=1).stderr
    write(me, "site.rules", "[rule low-cpu-usage]\n$note = 5%\n")
    assert "low-cpu-usage" in me.jobsight("rules", "--check", "site.rules", status=1).stderr


def test_a_wrong_threshold_is_blamed_on_the_file_that_set_it(me):
    write(me, "site.rules", "[rule serial-code]\n$least = banana\n")
    assert "site.rules:2: rule serial-code" in me.jobsight("rules", "--check", "site.rules", status=1).stderr


@pytest.mark.parametrize("mistake", ["unless = nonsense > 1", "advice = {nonsense}", "scope = nonsense"])
def test_a_broken_rule_costs_only_its_own_findings(me, mistake):
    load(me, *job({"cores": 1}))
    write(me, ".config/jobsight/rules.d/site.rules", f"[rule mine]\n{mistake}\nwhen = batch\nevidence = Seen.\n")
    ran = me.jobsight("job", 100)
    assert "[serial-code]" in ran.stdout and "[mine]" not in ran.stdout and "site.rules:2: rule mine" in ran.stderr


def test_what_is_explained_is_a_sound_rule_file(me):
    names = [row["rule"] for row in me.ask("rules")]
    write(me, "copy.rules", me.jobsight("rules", *names).stdout.replace("[rule ", "[rule my-"))
    assert me.jobsight("rules", "--check", "copy.rules").stdout == f"All {2 * len(names)} rules are sound.\n"
    assert "did you mean 'serial-code'" in me.jobsight("rules", "serial-cod", status=2).stderr


def test_an_explanation_says_where_a_value_was_changed(me):
    write(me, ".config/jobsight/rules.d/site.rules", "[rule low-cpu-use partition big]\n$note = 90%\n")
    assert "site.rules:2\n$note = 90%" in me.jobsight("rules", "low-cpu-use", "--partition", "big").stdout
    assert "$note = 80%" in me.jobsight("rules", "low-cpu-use").stdout
