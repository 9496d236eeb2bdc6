"""A real terminal for a command to run on."""

import fcntl
import os
import select
import termios

from harness import wait_until


class Terminal:
    def __init__(self, account, *command, env=None, entry=lambda then: {"preexec_fn": then}):
        self.master, slave = os.openpty()
        self.process = account.start(*command, stdin=slave, stdout=slave, stderr=slave, env=env,
                                     **entry(then=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)))
        os.close(slave)
        self.unread = ""

    def type(self, text):
        os.write(self.master, text.encode())

    def read_until(self, text):
        """All up to and including the next occurrence of a text."""
        def has_come():
            while text not in self.unread and select.select([self.master], [], [], 0)[0]:
                self.unread += os.read(self.master, 65536).decode(errors="replace")
            return text in self.unread

        wait_until(has_come)
        before, _, self.unread = self.unread.partition(text)
        return before + text

    def close(self):
        status = self.process.wait(timeout=60)
        os.close(self.master)
        return status


def interactive_shell(account):
    shell = Terminal(account, "bash", "--norc", "--noprofile", "-i", env={"PS1": "prompt> ", "TERM": "dumb"})
    shell.read_until("prompt> ")
    return shell
