"""Talks TCP. Its arguments are: serve|send ADDRESS PORT CONNECTIONS BYTES PAUSE."""

import socket
import sys
import time

role, address = sys.argv[1:3]
port, connections, count = map(int, sys.argv[3:6])


def pour(peer):
    for _ in range(10):
        peer.sendall(bytes(count // 10))
        time.sleep(float(sys.argv[6]))
    peer.shutdown(socket.SHUT_WR)


def drain(peer):
    while peer.recv(1 << 20):
        pass


family = socket.AF_INET6 if ":" in address else socket.AF_INET
server = socket.create_server((address, port), family=family) if role == "serve" else None
print("ready", flush=True)
for _ in range(connections):
    with server.accept()[0] if server else socket.create_connection((address, port)) as connection:
        for step in (drain, pour) if server else (pour, drain):
            step(connection)
