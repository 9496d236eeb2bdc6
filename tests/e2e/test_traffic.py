"""Real TCP between two network namespaces, and real writes to disk."""

import pytest
from pytest import approx

from harness import Agent, wait_until
from networks import talker, two_nodes

MB = 1000000


@pytest.fixture
def nodes(watched, me):
    return two_nodes(me)


def job(number):
    return f"slurm/uid_1/job_{number}"


def serve(watched, network, *words, below="", **more):
    process = watched.start(*talker("serve", *words, **more), network=network, below=below)
    assert process.stdout.readline() == "ready\n"
    return process


def finish(*processes):
    for process in processes:
        errors = process.communicate(timeout=120)[1]
        assert process.returncode == 0, errors


def tcp_of(report):
    return report["tcp_sent_bytes"], report["tcp_received_bytes"]


@pytest.mark.parametrize("interval", ["200ms", "1h"])
def test_each_job_is_charged_its_own_bytes_and_peer(watched, me, nodes, interval):
    left, right = nodes
    for name in ("left", "right"):
        (watched.cgroup / name).mkdir()
    agents = [Agent(me, interval, ("--cgroup", watched.cgroup / node.name), node.wrapper) for node in nodes]
    servers = [serve(watched, right, right.address, port, count, below="right/" + job(3))
               for port, count in ((7001, 3 * MB), (7002, 40 * MB))]
    local = serve(watched, left, "127.0.0.1", 7003, 50 * MB, below="left/" + job(1))
    finish(*(watched.start(*talker("send", address, port, count), network=left, below="left/" + job(number))
             for address, port, count, number in ((right.address, 7001, 200 * MB, 1), (right.address, 7002, 70 * MB, 2),
                                                  ("127.0.0.1", 7003, 50 * MB, 1))), *servers, local)
    for agent in agents:
        agent.stop()
    first, second, server = (watched.job(number) for number in (1, 2, 3))
    assert tcp_of(first) == approx((200 * MB, 3 * MB), rel=0.02)
    assert tcp_of(second) == approx((70 * MB, 40 * MB), rel=0.02)
    assert tcp_of(server) == approx((43 * MB, 270 * MB), rel=0.02)
    assert first["tcp"] == [{"interface": "cable", "network": "ethernet", "peer": right.address, "peer_host": "right",
                             "sent_bytes": first["tcp_sent_bytes"], "received_bytes": first["tcp_received_bytes"]}]
    assert "over cable (Ethernet), with right" in me.jobsight("job", 1).stdout
    assert [found["job"] for found in me.ask("jobs", "-u", "-", "-q", "sent > 100M")] == [1]
    assert max(row["sent"] or 0 for row in me.ask("profile", "-j", 1)) > 10 * MB
    assert max(row["received"] or 0 for row in me.ask("load", "--none", "--host", "right")) > 10 * MB


def test_jobs_in_containers_with_networks_of_their_own(watched, nodes):
    left, right = nodes
    address = right.address6 if right.has_version_6 else right.address
    agent = watched.agent("500ms")
    server = serve(watched, right, address, 7001, 5 * MB, below=job(2))
    finish(watched.start(*talker("send", address, 7001, 100 * MB), network=left, below=job(1)), server)
    agent.stop()
    assert tcp_of(watched.job(1)) == approx((100 * MB, 5 * MB), rel=0.02)
    assert tcp_of(watched.job(2)) == approx((5 * MB, 100 * MB), rel=0.02)
    assert watched.job(1)["tcp"][0]["peer"] == address


def test_a_server_is_charged_for_connections_too_short_to_be_seen(watched, nodes):
    left, right = nodes
    agent = watched.agent("200ms", wrapper=right.wrapper)
    server = serve(watched, right, right.address, 7001, MB // 10, connections=200, pause=0, below=job(2))
    agent.await_samples(2)
    finish(watched.start(*talker("send", right.address, 7001, MB // 100, 200, 0), network=left, below=job(1)), server)
    agent.stop()
    assert tcp_of(watched.job(2)) == approx((20 * MB, 2 * MB), rel=0.02)


def test_a_client_is_charged_for_short_connections_to_a_server_that_only_it_uses(watched, nodes):
    left, right = nodes
    agent = watched.agent("1h", wrapper=left.wrapper)
    server = serve(watched, right, right.address, 7001, 100, connections=202, pause=0, below=job(2))
    script = 'code=$1; shift; python3 -c "$code" "$@" 1 5000000 0.3 && python3 -c "$code" "$@" 201 500000 0'
    finish(watched.start("sh", "-c", script, "sh", *talker("send", right.address, 7001, 0)[2:6], network=left,
                         below=job(1)), server)
    agent.stop()
    assert watched.job(1)["tcp_sent_bytes"] == approx(105.5 * MB, rel=0.02)


def test_run_counts_its_own_traffic_without_privilege(watched, guest, nodes):
    left, right = nodes
    servers = [serve(watched, right, right.address, port, 10 * MB) for port in (7001, 7002)]
    other = watched.start(*talker("send", right.address, 7002, 300 * MB), network=left)
    finish(watched.start("jobsight", "run", "--", *talker("send", right.address, 7001, 100 * MB), network=left),
           other, *servers)
    assert tcp_of(guest.ask("job")) == approx((100 * MB, 10 * MB), rel=0.02)


def test_traffic_is_unknown_when_it_is_not_watched(guest):
    guest.configure("[devices]\ntcp = no")
    guest.jobsight("run", "--", "sleep", 0.2)
    assert tcp_of(guest.ask("job")) == (None, None)
    guest.configure("")
    guest.jobsight("run", "--", "sleep", 0.2)
    assert tcp_of(guest.ask("job")) == (0, 0)


def test_each_job_is_charged_its_own_writes(watched, me):
    agent = watched.agent("200ms")
    scripts = {1: "workload write a sleep 0.5 write b; workload write c", 2: "workload write d sleep 0.5"}
    finish(*(watched.start("workload", "account", f"account{number}", "shell", script, below=job(number))
             for number, script in scripts.items()))
    wait_until(lambda: not (watched.cgroup / job(1) / "cgroup.procs").read_text())
    agent.stop()
    if watched.guest.kernel_account("account2")["written_bytes"] < 20 * MB:
        pytest.skip("needs a temporary directory on a disk")
    assert [watched.job(number)["disk_written_bytes"] for number in scripts] == approx([60 * MB, 20 * MB], rel=0.02)
    assert max(row["written"] or 0 for row in me.ask("load", "--none")) > 10 * MB
