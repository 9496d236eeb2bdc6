"""Whatever is killed or cut, each sample that was acknowledged is stored once."""

import random
import socket
import threading
import time
from collections import Counter

from harness import PROCESS_SAMPLE, wait_until
from served import post_for_ever

ROUNDS = 100


class Cutter:
    """Passes connections on, and breaks some in the request or before the reply."""

    def __init__(self, port):
        self.port = port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        self.dice = random.Random(2)
        self.cuts = 0
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            try:
                client = self.listener.accept()[0]
            except OSError:
                return
            try:
                server = socket.create_connection(("127.0.0.1", self.port))
            except OSError:
                client.close()
                continue
            fate = self.dice.random()
            threading.Thread(target=self.copy, args=(client, server, fate < 0.1), daemon=True).start()
            threading.Thread(target=self.copy, args=(server, client, fate > 0.9), daemon=True).start()

    def copy(self, source, target, cuts):
        try:
            while data := source.recv(1 << 16):
                target.sendall(data[:len(data) // 2] if cuts else data)
                if cuts:
                    self.cuts += 1
                    break
            target.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass
        source.close()


def test_a_hundred_kills(serve, other):
    server = serve("[server]\nupkeep-share = 100%")
    node = server.token("n", "node", "hpc.example")
    cutter = Cutter(server.port)
    acknowledged, stop, dice = set(), threading.Event(), random.Random(1)
    posters = [threading.Thread(target=post_for_ever, args=(server, node, f"n{i}", acknowledged, stop))
               for i in range(3)]
    for poster in posters:
        poster.start()
    originals = other.home / "originals"
    shipper = None
    try:
        for number in range(ROUNDS):
            if number % 4 == 0:
                other.jobsight("run", "--store", originals, "--interval", "10ms", "--", "sleep", 0.03)
                # They are sent again and again, beside the new ones.
                for path in sorted((originals / "inbox").glob("*.blocks"))[-3:]:
                    (other.store / "inbox").mkdir(parents=True, exist_ok=True)
                    (other.store / "inbox" / f"{number}-{path.name}").hardlink_to(path)
            shipper = shipper or other.start("jobsight", "ship", "--to", cutter.url, "--follow",
                                             env={"JOBSIGHT_TOKEN": node})
            time.sleep(dice.random() * 0.2)
            if dice.random() < 0.6:
                server.kill()
                server.start()
            else:
                shipper.kill()
                shipper = shipper.communicate() and None
    finally:
        stop.set()
        for poster in posters:
            poster.join()
    server.client(other, node, "ship")
    cutter.listener.close()
    assert other.inbox_files() == [] and cutter.cuts > 0 and len(acknowledged) > ROUNDS // 2

    server.settle()
    server.stop()
    server.account.jobsight("check")
    listed = server.account.ask("parse", "--from", "2025-03-01", "--to", "2025-12-31", "--fmt", "host,time")
    stored = Counter((row["host"], row["time"]) for row in listed)
    assert set(stored.values()) == {1} and acknowledged <= set(stored)
    recorded = {row["time"] for row in other.records(PROCESS_SAMPLE, originals)}
    assert recorded and recorded <= {row["time"] for row in server.account.records(PROCESS_SAMPLE)}
    question = "jobs", "-u", "-", "--from", "1h", "--fmt", "job,samples,cputime"
    wait_until(lambda: server.account.ask(*question) == other.ask(*question, "--store", originals))
