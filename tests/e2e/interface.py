"""All that other programs can lean on, as pairs of a heading and a name."""

import json
import re
import textwrap
from itertools import groupby

from harness import BUILD, ROOT
from releases import RELEASED
from served import Server

UNRELEASED = ROOT / "tests/data/unreleased-interface.txt"
WITH_CHOICES = ["alerts --by", "curves --by", "overview --by", "report --fmt", "software --by", "software --per",
                "subscribe all --digest", "token create --user someone --role", "usage --by", "usage --per"]
JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "text", list: "array", dict: "object"}


def parse(text):
    """Each line is a heading, a colon and names. One that is indented goes on with the line before."""
    lines = re.sub(r"\n +", " ", text).splitlines()
    return {(heading, name) for heading, names in (line.split(": ") for line in lines if line and line[0] != "#")
            for name in names.split()}


def as_text(pairs):
    return "".join(textwrap.fill(f"{heading}: {' '.join(name for _, name in group)}", 120, subsequent_indent="    ",
                                 break_long_words=False, break_on_hyphens=False) + "\n"
                   for heading, group in groupby(sorted(pairs), key=lambda pair: pair[0]))


def released():
    return set().union(*(parse(path.read_text()) for path in RELEASED.glob("*/interface.txt")))


def source(pattern):
    return "".join(path.read_text() for path in (ROOT / "src").glob(pattern))


def options_of_daemons():
    """Their tables are in no library."""
    for program in ("agent", "server"):
        for name, aliases, kind in re.findall(r'{"([\w-]+)",\s+(?:NULL|"([^"]*)"),\s+OPTION_(\w+)',
                                              source(f"{program}/*.c")):
            yield from ((f"jobsight-{program} options, {kind.lower()}", word) for word in (name, *aliases.split()))


def settings():
    for section, key, kind in re.findall(r'{"(\w+)", "([\w-]+)", AT\(.*?\),\s+set_(\w+)', source("base/settings.c")):
        yield f"settings, {kind}", f"{section}.{key}"


def variables():
    return (("variables of the environment", name) for name in re.findall(r'"(JOBSIGHT_[A-Z_]+)"', source("**/*.[ch]")))


def fixed_operands(account):
    """Such as the `create` of `token`, and the `last` of `job`."""
    for verb in re.findall(r"^  (\w+) ", account.jobsight("help").stdout, re.MULTILINE)[:-2]:
        operands = account.jobsight("help", verb).stdout.splitlines()[0].partition("[OPTION...]")[2]
        yield from ((f"{verb} operands", word) for word in re.findall(r"[a-z][a-z-]*", operands))


def choices(account):
    """Those that an option names when it refuses another, and then takes."""
    for question in WITH_CHOICES:
        verb, *_, option = words = question.split()
        refusal = account.jobsight(*words, "?", status=2).stderr
        for choice in re.split(", | or ", re.search(rf"{option} takes (.* or [\w-]+)", refusal)[1]):
            if f"{option} takes" not in account.jobsight(*words, choice, status=None).stderr:
                yield f"{verb} {option}", choice


def formats(account):
    controls = re.search(r"^Controls:\n(.*)", account.jobsight("cluster", "--fmt", "help").stdout, re.MULTILINE)[1]
    return (("--fmt", word.partition(":")[0]) for word in controls.split()
            if account.jobsight("cluster", "--fmt", word, status=None).returncode == 0)


def rules(account):
    """Sites change them, and subscribe to them, by name."""
    return ((f"rules, {rule['scope']}", rule["rule"]) for rule in account.ask("rules") if rule["file"] == "(built in)")


def of_the_server(account):
    server = Server(account)
    paths = json.loads(server.call("/api/v1/openapi.json").text)["paths"]
    metrics = re.findall(r"^# TYPE (\S+) (\S+)$", server.call("/metrics").text, re.MULTILINE)
    server.stop()
    yield from ((f"routes, {method.upper()}", path) for path, methods in paths.items() for method in methods)
    # Not all are described.
    yield from ((f"routes, {method}", path)
                for method, path in re.findall(r'{"(GET|POST)", "([^"]+)", FOR_', source("server/routes.c")))
    yield from ((f"/metrics, {kind}", name) for name, kind in metrics)


def keys(heading, value, path=""):
    """A key has a type only where some job gives it a value."""
    if path:
        yield f"{heading}, key", path
    if path and value is not None:
        yield f"{heading}, {JSON_TYPES[type(value)]}", path
    for key, member in value.items() if isinstance(value, dict) else ():
        yield from keys(heading, member, f"{path}.{key}".lstrip("."))
    for item in value if isinstance(value, list) else ():
        yield from keys(heading, item, f"{path}[]")


def keys_of_reports(release):
    account = release.account
    for words in release.expected["reports"]:
        report = account.ask(*words)
        yield from keys("job --json of an array" if "array" in report else "job --json", report)
    for words in release.expected["followed"]:
        follower = account.start("jobsight", *words, "--json")
        yield from keys("job --json", json.loads(follower.stdout.readline()))
        follower.kill()
        follower.communicate()


def keys_of_doctor(account):
    """With no Slurm on its path. A store that is not there gives a remedy."""
    done = account.jobsight("doctor", "--json", "--store", "none", status=1, env={"PATH": str(account.programs)})
    return keys("doctor --json", json.loads(done.stdout))


def offered(release):
    """By today's programs. The release's jobs are the examples for `job`."""
    account = release.account
    declared = parse(account.run(BUILD / "tests/test_declarations", "--list").stdout)
    return {*declared, *options_of_daemons(), *settings(), *variables(), *keys_of_reports(release),
            *fixed_operands(account), *choices(account), *formats(account), *rules(account), *keys_of_doctor(account),
            *of_the_server(account)}
