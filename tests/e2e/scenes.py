"""Builds real programs, and runs them under each kind of recorder."""

import textwrap
import time

from harness import NODE_SAMPLE, wait_until

# With an argument, it makes the file NAME.ready and then waits for the file "go".
WAIT = r"""
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void wait_as(const char *name)
{
    char path[256];
    if (!name)
        return;
    snprintf(path, sizeof path, "%s.ready", name);
    fclose(fopen(path, "w"));
    while (access("go", F_OK) != 0)
        usleep(10000);
}
"""


def write(account, path, text, mode=0o755):
    """As the account's user, who then owns it."""
    account.run("sh", "-c", f'mkdir -p "$(dirname "$1")" && cat > "$1" && chmod {mode:o} "$1"', "sh", path,
                input=textwrap.dedent(text).lstrip("\n"))
    return account.home / path


def build(account, path, *options, main="", before="", compiler="gcc", **how):
    """A C program that does `main` and then waits."""
    write(account, f"{path}.c", f"{WAIT}{before}\nint main(int argc, char **argv) {{ {main}; wait_as(argv[1]); }}\n")
    account.run(compiler, "-o", path, f"{path}.c", *options, **how)
    return account.home / path


def build_library(account, path, *functions, **how):
    write(account, f"{path}.c", "".join(f"int {name}(void) {{ return 0; }}\n" for name in functions))
    account.run("gcc", "-fPIC", "-c", "-o", f"{path}.o", f"{path}.c")
    account.run(*(("ar", "rcs") if path.endswith(".a") else ("gcc", "-shared", "-o")), path, f"{path}.o", **how)
    return account.home / path


def await_samples(account, count=3):
    now = time.time() * 1000
    wait_until(lambda: sum(sample["time"] > now for sample in account.records(NODE_SAMPLE)) >= count)


def finish(process, user, reader, waiting):
    """Lets the programs that wait go on, once the recorder has had time to look at them."""
    wait_until(lambda: all((user.home / f"{name}.ready").exists() for name in waiting) or process.poll() is not None)
    if waiting and process.poll() is None:
        await_samples(reader)
    (user.home / "go").touch()
    stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == 0, stderr
    for path in (user.home / "go", *(user.home / f"{name}.ready" for name in waiting)):
        path.unlink()
    return stdout


def play_in_run(user, script, *waiting, options=(), env=None):
    process = user.start("jobsight", "run", "--interval", "100ms", *options, "--", "bash", "-ec", script, env=env)
    return finish(process, user, user, waiting)


def play_for_agent(watched, script, *waiting, env=None):
    agent = watched.agent()
    stdout = finish(watched.start("bash", "-ec", script, env=env), watched.guest, watched.root, waiting)
    agent.await_samples()
    agent.stop()
    return stdout


def census(account, by="program", *words):
    """The rows by their names."""
    return {row["name"]: row for row in account.ask("software", "-u", "-", "--by", by, *words)}
