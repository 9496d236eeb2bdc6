"""The scenes of the trace, on a real NVIDIA card. Without one, and PyTorch, they are skipped."""

import json
import os
import shutil
import subprocess

import pytest
from pytest import approx

from harness import ROOT

pytestmark = pytest.mark.skipif(
    not shutil.which("nvidia-smi") or subprocess.run(["python3", "-c", "import torch"], capture_output=True).returncode,
    reason="needs an NVIDIA card and PyTorch")


def start_scene(account, scene, seconds):
    inherited = {name: value for name, value in os.environ.items() if name not in account.environment}
    return account.start("jobsight", "run", "--", "sh", "-c", 'echo $$; exec "$@"', "sh", shutil.which("python3"),
                         ROOT / "tests/data/scene.py", scene, seconds, env=inherited)


def card_of(account, run):
    pid, errors = run.communicate(timeout=300)
    assert run.returncode == 0, errors
    return json.loads(account.jobsight("job", pid.strip(), "--json").stdout)["gpus"][0]


@pytest.mark.parametrize("scene, seconds, busy_pct, most_sm_pct", [
    ("busy", 40, 92, 100), ("bursts", 60, 24, 25), ("one-thread-kernel", 40, 92, 2), ("host-to-device", 40, 92, 2)])
def test_a_scene_reads_as_it_did_in_the_trace(me, scene, seconds, busy_pct, most_sm_pct):
    found = card_of(me, start_scene(me, scene, seconds))
    # The card is open for some seconds before the work starts.
    assert found["card_util_pct"] == approx(busy_pct, rel=0.15)
    assert (found["card_sm_active_pct"] or 0) <= most_sm_pct


def test_an_idle_process_on_a_busy_card_has_its_memory_and_no_use(me):
    busy, idle = [card_of(me, run) for run in [start_scene(me, scene, 30) for scene in ("busy", "idle")]]
    if idle["memory_peak_bytes"] is None:
        pytest.skip("needs the node's own PID namespace, since the driver's pids are of that")
    assert idle["memory_peak_bytes"] > 8 << 30 and idle["util_pct"] < 3 < 70 < busy["util_pct"]
