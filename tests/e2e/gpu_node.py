"""Cards for the stand-in NVML library, which replay what a real H100 answered.

Its script has these lines:
  start MICROSECONDS        when the replay begins, on the monotonic clock
  device FACT...            a card or a slice, which the next lines are of
  row FIGURE...             about a second of the trace, as `enum column` in stand_in_nvml.c lists it
  reading MICROSECONDS PCT  one of the driver's own readings of utilisation
  CALL hang|crash|ERROR     what a call does instead of answering
"""

import json
import time

from harness import ROOT, wait_until

TRACE = [json.loads(line) for line in (ROOT / "tests/data/h100-trace.jsonl").read_text().splitlines()[1:]]
GPM = ("GRAPHICS_UTIL", "SM_UTIL", "ANY_TENSOR_UTIL", "FP64_UTIL", "DFMA_TENSOR_UTIL", "PCIE_TX_PER_SEC",
       "PCIE_RX_PER_SEC")
TOTAL_BYTES = 85520809984


def card(scene, *pids, gpm=True, lost=False, total=TOTAL_BYTES, slice_of=-1, memory=None):
    """A card on which the processes of a scene have these pids, in the order of their pids in the trace.

    A memory of -1 is unknown, and one of 0 is that of a process that has ended.
    """
    polls = [poll for poll in TRACE if poll["scene"] == scene]
    # In its first second, steady work was still starting.
    polls = polls if scene == "bursts" else polls[1:]
    start = polls[0]["time_us"] - 1030000
    lines = [["device", slice_of, total, int(gpm), int(lost)]]
    for poll in polls:
        rows = poll["process_utilization"]
        work = {row["pid"]: row["smUtil"] for row in rows} if isinstance(rows, list) else {}
        processes = zip(pids, sorted(poll["compute_processes"], key=lambda process: process["pid"]))
        lines.append(["row", poll["time_us"] - start, poll["utilization"]["gpu"], *(poll["gpm"][key] for key in GPM),
                      poll["power_mw"], poll["temperature_c"], poll["sm_clock_mhz"], poll["memory_v2"]["used"],
                      *(figure for pid, real in processes
                        for figure in (pid, real["usedGpuMemory"] if memory is None else memory,
                                       work.get(real["pid"], 0)))])
    readings = {at - start: pct for poll in polls for at, pct in poll["utilization_samples"] if at > start}
    return lines + [["reading", *reading] for reading in sorted(readings.items())]


def idle_card(**facts):
    return card("jax-idle", **facts)


class GpuNode:
    def __init__(self, account, home=None):
        """The account runs the agent or the recorder. The home is that of the user whose work it is."""
        self.account = account
        self.script = account.home / "cards"
        self.devices = (home or account.home) / "dev"
        self.devices.mkdir()
        self.devices.chmod(0o777)
        self.start_us = time.monotonic() * 1e6
        account.environment["STAND_IN_NVML"] = str(self.script)
        self.configure()
        self.show()

    def configure(self, more="", library="libstand-in-nvml.so"):
        self.account.configure(f"[devices]\nnvml = {self.account.programs}/{library}\n{more}")

    def show(self, *cards, **faults):
        lines = [["start", self.start_us], *(line for lines in cards for line in lines), *faults.items()]
        draft = self.script.with_name("cards.new")
        draft.write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
        draft.rename(self.script)

    def opening(self, index=0):
        """The workload's step that opens a card's device file."""
        return "open", self.devices / f"nvidia{16 - index}"

    def await_readings(self, count=2, holds=lambda row: True):
        """Returns the next so many of the first card's readings for which something holds."""
        def fresh():
            rows = [row for row in self.account.ask("gpu", "--gpu", 0) if not row["SliceOf"]][earlier:]
            return [row for row in rows if holds(row)]

        earlier = 0
        earlier = len([row for row in self.account.ask("gpu", "--gpu", 0) if not row["SliceOf"]])
        wait_until(lambda: len(fresh()) >= count)
        return fresh()[:count]
