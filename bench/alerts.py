"""Checks a replay of the alert rules against what the simulator planted, and times it beside a full scan."""

import argparse
import json
import shutil
import subprocess

from measure import BUILD, compare, print_heading, print_row
from queries import WORK, Site


def try_seed(seed: int, repeats: int) -> None:
    site = Site(WORK / "seeded", WORK / "seeded-store")
    shutil.rmtree(site.logs, ignore_errors=True)
    subprocess.run([BUILD / "tests/simulate", "--preset", "month", "--format", "json", "--seed", str(seed), site.logs],
                   check=True, capture_output=True)
    site.fill()
    planted = {(offender["kind"], offender["user"], offender["node"])
               for offender in json.loads((site.logs / "truth.json").read_text())["offenders"]}
    kinds = {kind for kind, _, _ in planted}
    replay = site.query("alerts", "--replay", "--json", *site.window)
    found = {(alert["rule"], alert["user"], alert["host"])
             for alert in json.loads(subprocess.check_output(list(map(str, replay)))) if alert["rule"] in kinds}
    costs = compare({"scan": site.query("jobs", "-u", "-", "--no-summaries", *site.window), "replay": replay,
                     "usage": site.query("usage", "-u", "-", "--per", "day", *site.window),
                     "report": site.query("report", "--period", site.window[1][:7])}, repeats)
    scan = costs.pop("scan").cpu_seconds
    print_row(seed, f"{len(found & planted)} of {len(planted)}", len(found - planted), f"{scan:.2f}",
              *(f"{cost.cpu_seconds / scan:.2f}×" for cost in costs.values()), f"{costs['replay'].peak_mb:.0f}")
    site.empty_store()
    shutil.rmtree(site.logs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    print_heading("Seed", "Offenders found", "Others", "A scan: CPU seconds", "The replay takes", "`usage --per day`",
                  "`report`", "The replay's peak MB")
    for seed in options.seeds:
        try_seed(seed, options.repeats)


if __name__ == "__main__":
    main()
