"""Which word of a call of srun or mpirun is the program. The launchers here only print what they are given."""

import pytest


@pytest.fixture
def launch(me):
    for name, text in (("srun", 'printf "%s\\n" "$@"'), ("mpirun", 'printf "%s\\n" "$@"'), ("solver", "")):
        (me.home / name).write_text(f"#!/bin/sh\n{text}\n")
        (me.home / name).chmod(0o755)

    def run(line, job="7", **variables):
        """The words as the launcher got them, with WRAP for all that is put before a program."""
        launcher, *words = line.split()
        ran = me.jobsight("run", "--", f"./{launcher}", *words, env={"SLURM_JOB_ID": job, **variables})
        got = [word for word in ran.stdout.splitlines() if not word.startswith("--job-name=")]
        while "/bin/sh" in got:
            got[got.index("/bin/sh"):got.index("--store") + 3] = ["WRAP"]
        return " ".join([launcher, *got]), ran.stderr

    return run


@pytest.mark.parametrize("line", [
    "srun WRAP sleep 1",
    "srun -n 4 -N2 -l WRAP sleep -n 4",
    "srun -p test -J sleep --account env WRAP true",
    "srun -lun 4 -K WRAP sleep",
    "srun -Kc WRAP sleep",
    "srun --exclusive --ntasks 4 --mem=1G --time 1:00 WRAP ./solver",
    "srun --new-option 5 --other=sleep WRAP sleep",
    "srun -n2 --whole WRAP ./solver",
    "srun --resv-ports WRAP ./solver",
    "srun -- WRAP sleep",
    "srun -n2 WRAP /only/on/nodes",
    "srun -n1 WRAP sleep 1 : -n2 WRAP true",
    "srun -n1 : -n2 WRAP true",
    "mpirun -np 4 --mca btl self -x env --oversubscribe WRAP sleep 1",
    "mpirun -genv A true -genv B=c -ppn 2 -l WRAP sleep",
    "mpirun -n 1 WRAP sleep : -n 3 WRAP true",
])
def test_the_program_is_wrapped_and_all_else_is_kept(launch, line):
    assert launch(line.replace("WRAP ", ""))[0] == line


@pytest.mark.parametrize("variable", ["SLURM_BCAST", "SLURM_SRUN_MULTI"])
def test_a_file_that_srun_is_to_copy_or_read_is_not_replaced_by_a_shell(launch, variable):
    words, stderr = launch("srun ./solver", **{variable: "yes"})
    assert words == "srun ./solver" and f"{variable} is set" in stderr


def test_a_program_in_the_working_directory_is_found_there(launch):
    assert launch("srun solver x")[0] == "srun WRAP ./solver x"


@pytest.mark.parametrize("line, reason", [
    ("srun --new-flag env solver", "'env' may be the program or the value of --new-flag"),
    ("srun --new-flag elsewhere input/file", "no program 'input/file'"),
    ("srun --multi-prog solver", "it has --multi-prog"),
    ("srun --bcast=/tmp/x solver", "it has --bcast"),
    ("srun --pty sh", "it has --pty"),
    ("srun no-such-program", "no program 'no-such-program'"),
    ("mpirun --app solver", "it has --app"),
])
def test_a_call_that_is_not_certain_is_left_as_it_is(launch, line, reason):
    words, stderr = launch(line)
    assert words == line
    assert reason in stderr and "put 'jobsight run --' before the program" in stderr


def test_mpirun_outside_a_job_is_left_as_it_is(launch):
    words, stderr = launch("mpirun -n 2 sleep", job=None)
    assert words == "mpirun -n 2 sleep" and stderr.startswith("\nJob ")
