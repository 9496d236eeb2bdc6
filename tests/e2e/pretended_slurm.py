"""Slurm's commands, for the states into which a test cannot put a real one."""

from logs import accounting


class PretendedSlurm:
    """Commands that print what a test gives them, and note how they were called."""

    def __init__(self, account):
        self.account = account
        (account.home / "bin").mkdir()
        account.environment["PATH"] = f"{account.home}/bin:{account.environment['PATH']}"
        for name in ("sacct", "sinfo", "squeue"):
            (account.home / "bin" / name).write_text(f"""#!/bin/sh
                [ "$1" != --helpformat ] || exit 0
                echo "TZ=$TZ FORMAT=$SLURM_TIME_FORMAT$SACCT_FORMAT$SLURM_CLUSTERS $*" >> {name}.calls
                cat {name}.out""")
            (account.home / "bin" / name).chmod(0o755)
            self.prints(name, accounting({"JobID": 1}) if name == "sacct" else "")

    def prints(self, name, text):
        (self.account.home / f"{name}.out").write_text(text)

    def calls(self, name):
        return (self.account.home / f"{name}.calls").read_text().splitlines()

    def nodes(self, *rows):
        self.prints("sinfo", "".join(f"{name}|{partition}|{state}|{cpus}|8000|gpu:a100:4(S:0-1)|gpu:a100:{used}|\n"
                                     for name, partition, state, cpus, used in rows))
        self.account.jobsight("slurm")
        return {row["partition"]: row for row in self.account.ask("queue")}
