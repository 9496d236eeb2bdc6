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


def serve(watched, network, *words, below="", around=(), **more):
    process = watched.start(*around, *talker("serve", *words, **more), network=network, below=below)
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


@pytest.mark.parametrize("has_infiniband", [True, False])
def test_a_job_that_talks_over_ethernet_beside_an_idle_infiniband_is_told(watched, me, nodes, has_infiniband):
    left, right = nodes
    me.configure("[findings]\nmin-time = 1s\nmin-samples = 5\n")
    fit_adapter = "mount -t tmpfs none /sys/class; mkdir -p /sys/class/infiniband_verbs/uverbs0; " \
                  "mkdir -p /sys/class/net/cable; echo 1 > /sys/class/net/cable/type; " if has_infiniband else ""
    for node in nodes:
        (watched.cgroup / node.name).mkdir()
    agents = [Agent(me, "200ms", ("--cgroup", watched.cgroup / node.name),
                    (*node.wrapper, "unshare", "--mount", "sh", "-c", fit_adapter + 'exec "$@"', "sh"))
              for node in nodes]
    server = serve(watched, right, right.address, 7001, 500 * MB, below="right/" + job(1))
    finish(watched.start(*talker("send", right.address, 7001, 500 * MB), network=left, below="left/" + job(1)), server)
    for agent in agents:
        agent.stop()
    assert ("slow-network" in [finding["rule"] for finding in watched.job(1)["findings"]]) == has_infiniband
    assert len(me.ask("alerts", "--replay", "--rule", "thin-pipe")) == has_infiniband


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


def needs_tracepoint(watched):
    if "yes  Short TCP" not in watched.root.run("jobsight-agent", "--check", "--cgroup", watched.cgroup).stdout:
        pytest.skip("needs the kernel's tracepoint for TCP")


def test_short_connections_of_two_jobs_to_one_server_are_told_apart(watched, nodes):
    needs_tracepoint(watched)
    left, right = nodes
    agent = watched.agent("1h", wrapper=left.wrapper)
    server = serve(watched, right, right.address, 7001, 1000, connections=300, pause=0, below=job(3))
    clients = [watched.start("sh", "-c", '"$@"; touch done.$0; exec sleep 1000', number,
                             *talker("send", right.address, 7001, count, connections, 0), network=left,
                             below=job(number))
               for number, count, connections in ((1, MB, 100), (2, MB // 10, 200))]
    finish(server)
    wait_until(lambda: len(list(watched.home.glob("done.*"))) == len(clients))
    agent.stop()
    assert tcp_of(watched.job(1)) == approx((100 * MB, 100000), rel=0.02)
    assert tcp_of(watched.job(2)) == approx((20 * MB, 200000), rel=0.02)


def test_a_privileged_run_is_charged_for_a_connection_that_it_never_closes(watched, me, nodes):
    needs_tracepoint(watched)
    left, right = nodes
    server = serve(watched, right, right.address, 7001, 0, pause=0)
    me.run(*left.wrapper, "jobsight", "run", "--", "bash", "-c",
           f"head -c {5 * MB} /dev/zero > /dev/tcp/{right.address}/7001; sleep 0.5")
    finish(server)
    assert me.ask("job")["tcp_sent_bytes"] == approx(5 * MB, rel=0.02)


def test_without_events_short_connections_go_by_a_listener_or_by_one_that_was_seen(watched, me, nodes):
    left, right = nodes
    me.configure("[processes]\nevents = no")
    agent = watched.agent("100ms")
    # Neither job has a namespace to itself.
    bystanders = [watched.start("sleep", 1000, network=node, below=job(9)) for node in nodes]
    server = serve(watched, right, right.address, 7001, 100, connections=202, pause=0, below=job(2),
                   around=("sh", "-c", '"$@"; touch served; exec sleep 1000', "sh"))
    agent.await_samples(3)
    script = 'code=$1; shift; python3 -c "$code" "$@" 1 5000000 0.3; python3 -c "$code" "$@" 201 500000 0; sleep 1000'
    watched.start("sh", "-c", script, "sh", *talker("send", right.address, 7001, 0)[2:6], network=left, below=job(1))
    watched.await_file("served")
    agent.await_samples(3)
    agent.stop()
    assert all(process.poll() is None for process in (server, *bystanders))
    assert watched.job(1)["tcp_sent_bytes"] == approx(105.5 * MB, rel=0.02)
    assert watched.job(2)["tcp_received_bytes"] == approx(105.5 * MB, rel=0.02)
    assert tcp_of(watched.job(9)) == (0, 0)


def test_run_counts_its_own_traffic_without_privilege(watched, guest, nodes):
    left, right = nodes
    servers = [serve(watched, right, right.address, port, 10 * MB) for port in (7001, 7002)]
    other = watched.start(*talker("send", right.address, 7002, 300 * MB), network=left)
    finish(watched.start("jobsight", "run", "--", *talker("send", right.address, 7001, 100 * MB), network=left),
           other, *servers)
    assert tcp_of(guest.ask("job")) == approx((100 * MB, 10 * MB), rel=0.02)


def test_what_an_inherited_socket_carried_before_is_not_the_runs(watched, guest, nodes):
    left, right = nodes
    serve(watched, right, right.address, 7001, 0, pause=0)
    finish(watched.start("bash", "-c", f"exec 3<>/dev/tcp/{right.address}/7001; head -c {100 * MB} /dev/zero >&3; "
                         f"sleep 1; jobsight run -- sh -c 'head -c {20 * MB} /dev/zero >&3; sleep 2'", network=left))
    assert guest.ask("job")["tcp_sent_bytes"] == approx(20 * MB, rel=0.02)
    assert guest.ask("job")["tcp_is_complete"] is False and "at least 19.1M sent" in guest.jobsight("job").stdout


def test_an_address_that_comes_up_later_is_known(watched, nodes):
    left, right = nodes
    watched.start("sleep", 1000, network=left, below=job(9))
    agent = watched.agent("200ms", wrapper=left.wrapper)
    agent.await_samples(2)
    for number, node in enumerate(nodes, 1):
        node.ip("address", "add", f"10.88.0.{number}/24", "dev", "cable")
    server = serve(watched, right, "10.88.0.2", 7001, 0, below=job(2))
    finish(watched.start(*talker("send", "10.88.0.2", 7001, 20 * MB), network=left, below=job(1)), server)
    agent.stop()
    assert [link["interface"] for link in watched.job(1)["tcp"]] == ["cable"]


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


def test_traffic_is_noticed_on_the_last_of_many_interfaces(watched, me):
    left, right = two_nodes(me, idle_pairs=20)
    serve(watched, right, right.address, 7001, 0, pause=0)
    watched.start("bash", "-c", f"exec 3<>/dev/tcp/{right.address}/7001; touch open; workload await go; "
                  f"head -c {20 * MB} /dev/zero >&3; touch sent; exec sleep 1000", network=left, below=job(1))
    watched.await_file("open")
    agent = watched.agent("1h", wrapper=left.wrapper)
    (watched.home / "go").touch()
    watched.await_file("sent")
    agent.stop()
    assert watched.job(1)["tcp_sent_bytes"] > 10 * MB


def test_traffic_is_unknown_where_the_kernel_cannot_list_sockets(watched, guest, nodes):
    for variables, sent in (({}, 0), (guest.pretend(no_tcp_diag=1), None)):
        finish(watched.start("jobsight", "run", "--", "sleep", 0.3, network=nodes[0], env=variables))
        assert guest.ask("job")["tcp_sent_bytes"] == sent
