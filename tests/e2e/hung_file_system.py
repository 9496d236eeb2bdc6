"""Mounts a FUSE file system that never answers a flush, and becomes a process that is stuck in exec because of it.

Run it in a mount namespace of its own. The exec holds a lock for which a reader of /proc/PID/stat would wait.
"""

import ctypes
import os
import struct

LOOKUP, GETATTR, OPEN, FLUSH, INIT = 1, 3, 14, 25, 26


def attributes(node):
    return struct.pack("6Q10I", node, *[0] * 8, 0o40755 if node == 1 else 0o100644, 1, *[0] * 5)


def serve(device):
    while True:
        _, operation, unique, node = struct.unpack_from("IIQQ", os.read(device, 1 << 20))
        answer = {INIT: struct.pack("4I2HI", 7, 22, 0, 0, 0, 0, 4096), OPEN: bytes(16),
                  LOOKUP: struct.pack("4Q2I", 2, *[0] * 5) + attributes(2),
                  GETATTR: bytes(16) + attributes(node)}.get(operation)
        if answer:
            os.write(device, struct.pack("IiQ", 16 + len(answer), 0, unique) + answer)
        elif operation == FLUSH:
            print("stuck", flush=True)


def main():
    device = os.open("/dev/fuse", os.O_RDWR)
    os.mkdir("hung")
    if ctypes.CDLL(None).mount(b"hung", b"hung", b"fuse", 0, b"fd=%d,rootmode=40000,user_id=0,group_id=0" % device):
        return
    if os.fork() == 0:
        serve(device)
    os.close(device)
    os.open("hung/file", os.O_RDONLY)
    os.execvp("true", ["true"])


if __name__ == "__main__":
    main()
