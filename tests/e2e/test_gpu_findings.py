"""What each scene of the real H100 is told, replayed through the agent."""

import re

import pytest

from gpu_node import GpuNode, card
from harness import Agent, wait_until

SCENES = {
    "busy": [],
    "double-precision": [],
    "bursts": ["low-gpu-use"],
    "one-thread-kernel": ["gpu-sm-idle"],
    "host-to-device": ["gpu-copy-bound"],
    "jax-idle": ["gpu-never-used", "gpu-memory-preallocated"],
}


def replay(guest, scenes, readings):
    """The job of each scene, each on a card of its own."""
    gpus = GpuNode(guest)
    jobs = [guest.start("workload", *gpus.opening(index), "touch", f"opened{index}", "await", "never").pid
            for index in range(len(scenes))]
    wait_until(lambda: len(list(guest.home.glob("opened*"))) == len(scenes))
    gpus.show(*(card(scene, job) for scene, job in zip(scenes, jobs)))
    agent = Agent(guest, "500ms")
    gpus.await_readings(readings)
    return gpus, agent, dict(zip(scenes, jobs))


def rules_of(account, job):
    return [finding["rule"] for finding in account.ask("job", job)["findings"]]


def test_each_scene_gets_its_findings(guest):
    gpus, agent, jobs = replay(guest, list(SCENES), 32)
    agent.stop()
    # The bursts fill a quarter of the time, which is right at the default threshold.
    (guest.home / "site.rules").write_text("[rule low-gpu-use]\n$note = 40%\n")
    gpus.configure("[findings]\nrules = site.rules\n")
    assert {scene: rules_of(guest, job) for scene, job in jobs.items()} == SCENES
    assert [guest.ask("job", jobs[scene])["verdict"]["rule"] for scene in ("busy", "one-thread-kernel")] == \
        ["might-use-larger-machine", "needs-no-larger-machine"]

    # No trace of a weak card is at hand, so this one is said to be one.
    (guest.home / "site.rules").write_text("[rule weak-double-precision]\n$weak = 'H100'\n")
    assert [rules_of(guest, jobs[scene]) for scene in ("double-precision", "busy")] == [["weak-double-precision"], []]


@pytest.mark.parametrize("model, is_weak", [("NVIDIA L40S", True), ("Tesla T4", True), ("NVIDIA A10", True),
                                            ("NVIDIA GeForce RTX 4090", True), ("NVIDIA A100-SXM4-40GB", False),
                                            ("NVIDIA H100 80GB HBM3", False), ("NVIDIA A30", False)])
def test_which_cards_are_weak_at_double_precision(me, model, is_weak):
    pattern, = re.findall(r"\$weak =\s+'(.*)'", me.jobsight("rules", "weak-double-precision").stdout)
    assert bool(re.search(pattern, model)) == is_weak


def test_follow_shows_the_card_as_it_is_now(guest):
    _, agent, jobs = replay(guest, ["host-to-device"], 4)
    follower = guest.start("jobsight", "job", jobs["host-to-device"], "--follow")
    row = next(follower.stdout.readline() for line in follower.stdout if "Watts" in line).split()
    agent.stop()
    assert int(row[2]) > 90 and row[3] == "0" and 100 < int(row[6]) < 160 and 20 < int(row[7]) < 90
    assert re.fullmatch(r"3\d\.\dG", row[8])
