"""Forwarding the log to an HTTPS collector, to syslog and to the journal."""

import json
import re
import shutil
import socket

import pytest

from harness import wait_until
from harness.chain import age, all_lines, append, folder, rotated
from harness.processes import descendants_named
from standins.collector import TOKEN, Collector, datagrams, rsyslogd
from standins.pki import Authority

NOTE = {"event": "note", "text": "a note"}
LONG = {"event": "note", "text": "é ]" * 40000}


@pytest.fixture
def collector(world):
    running = Collector(world.root)
    token = world.write("collector-token", TOKEN + "\n", 0o600)
    world.policy(
        audit={"forward": [{"type": "https", "url": running.url, "token": f"file:{token}"}]},
        network={"ca_file": running.ca_file, "connect_to": running.connect_to},
    )
    yield running
    running.close()


@pytest.fixture
def socket_path(short_folder):
    return short_folder / "log"


def forward(world):
    return world.stint("log", "forward", check=True).stdout


def failure(world):
    done = world.stint("log", "forward")
    assert done.returncode == 1
    return done.stderr


def events(collector):
    return [record["event"] for record in collector.records()]


def joined(messages):
    """The lines, with the parts of long ones put together."""
    text = ""
    for message in messages:
        part = re.fullmatch(r"record \d+ part (\d+)/(\d+) \[(.*)\]", message)
        text += part[3] + "\n" * (part[1] == part[2]) if part else message + "\n"
    return text


def test_the_collector_gets_each_line_once_and_can_check_the_chain(world, collector):
    append(world, NOTE, NOTE)
    assert forward(world) == "the collector collector.test has all up to record 3; 3 sent now\n"
    assert "0 sent now" in forward(world)
    append(world, NOTE)
    forward(world)
    assert collector.text() == world.log_file.read_text() and len(collector.requests) == 2
    request = collector.requests[0]
    assert (request.method, request.target) == ("POST", "/ingest/dummy-path")
    assert request.headers["Content-Type"] == "application/x-ndjson"
    assert (
        "signed up to record 5"
        in world.stint("log", "verify", "-", input=collector.text(), check=True).stdout
    )


def test_records_go_out_while_the_run_lasts_and_at_its_end(world, collector):
    session = world.session()
    wait_until(lambda: "run.start" in events(collector))
    assert "run.end" not in events(collector)
    session.end()
    wait_until(lambda: "run.end" in events(collector))
    assert TOKEN not in world.log_file.read_text()


def test_the_records_of_a_killed_run_go_out(world, collector):
    session = world.session()
    # It starts just after the command. What a run leaves before that goes out with the next.
    wait_until(lambda: descendants_named(session.process.pid, "stint-broker"), "the forwarder")
    session.process.kill()
    session.end()
    wait_until(lambda: "run.start" in events(collector))


def test_the_next_run_catches_up_after_an_outage_across_rotations(world, collector):
    world.policy(audit={"rotate_size": "64KiB", "keep": "1d"})
    append(world, NOTE)
    forward(world)
    collector.status = 503
    for _ in range(2):
        append(world, LONG)
        assert (
            "cannot forward the log to the collector collector.test: it answered with status 503"
            in failure(world)
        )
    age(*rotated(world), days=2)
    failure(world)
    assert len(rotated(world)) == 2

    collector.status = 200
    world.run("true", check=True)
    wait_until(lambda: "run.end" in events(collector))
    assert collector.text() == "".join(all_lines(world))
    # The first waits for the run's own delivery to be noted, and the second can then remove the files.
    forward(world)
    forward(world)
    assert not rotated(world)
    assert [record["seq"] for record in collector.records()] == list(range(1, world.log()[-1]["seq"] + 1))


def test_a_backlog_goes_in_batches_and_resumes_where_it_failed(world, collector):
    append(world, *[LONG] * 10)
    collector.statuses = [200, 500]
    failure(world)
    assert len(collector.bodies) == 1
    forward(world)
    assert collector.text() == world.log_file.read_text()
    assert len(collector.bodies) == 3 and max(map(len, collector.bodies)) < 1 << 20


def test_a_silent_collector_does_not_hold_up_the_exit(world, collector):
    collector.awake.clear()
    done = world.sh("exit 7")
    assert done.returncode == 7 and "still being forwarded" in done.stderr and not collector.bodies
    collector.awake.set()
    wait_until(lambda: "run.end" in events(collector))


def test_a_failure_to_forward_is_said_at_the_exit(world, socket_path):
    world.policy(audit={"forward": [{"type": "syslog", "socket": socket_path}]})

    def warned():
        """Not if the machine is so busy that the exit stops waiting."""
        shutil.rmtree(folder(world), ignore_errors=True)
        session = world.session()
        wait_until(lambda: list(folder(world).glob("forwarded-*.lock")))
        done = session.end()
        return done.returncode == 0 and "warning: cannot forward the log to syslog" in done.stderr

    wait_until(warned)


@pytest.mark.parametrize(
    "spoil, said",
    [
        (lambda world, collector: world.write("collector-token", "dummy-wrong"), "401; check its token"),
        (
            lambda world, collector: (world.home / "collector-token").unlink(),
            "audit.forward[0].token: cannot read",
        ),
        (lambda world, collector: setattr(collector, "status", 307), "307; check its url"),
        (lambda world, collector: collector.ca_file.write_text(Authority().pem), "is not trusted"),
        (lambda world, collector: world.policy(audit={"forward": []}), "set audit.forward"),
    ],
)
def test_forward_fails_with_the_cause_and_no_secret(world, collector, spoil, said):
    append(world, NOTE)
    spoil(world, collector)
    message = failure(world)
    assert said in message and "dummy" not in message
    assert not collector.bodies and len(collector.requests) <= 1


def test_the_collectors_token_stays_out_of_the_sandbox(world, collector):
    done = world.run("true", flags=["--read", world.home / "collector-token"])
    assert done.returncode == 125 and "could read a key" in done.stderr
    world.policy(audit={"forward": [{"type": "https", "url": collector.url, "token": "env:COLLECTOR"}]})
    done = world.run("true", flags=["--env", "COLLECTOR"], env={"COLLECTOR": TOKEN})
    assert done.returncode == 125 and "would enter the sandbox" in done.stderr


def test_a_torn_line_is_left_out_and_the_forwarded_chain_checks(world, collector):
    append(world, NOTE)
    world.log_file.write_text(world.log_file.read_text() + '{"v":1,"se')
    forward(world)
    assert events(collector) == ["note", "log.torn", "log.checkpoint"]
    world.stint("log", "verify", "-", input=collector.text(), check=True)


def test_a_log_that_was_replaced_is_sent_from_its_start(world, collector):
    append(world, NOTE, NOTE)
    forward(world)
    world.log_file.unlink()
    append(world, *[{"event": "other"}] * 4)
    forward(world)
    assert events(collector).count("other") == 4


def test_rsyslog_gets_every_record_also_after_an_outage(world, socket_path):
    world.policy(audit={"forward": [{"type": "syslog", "socket": socket_path}]})
    output = world.write("syslog", "")
    for records in ([NOTE, LONG], [{"event": "deny", "reason": "line\nbreak"}]):
        append(world, *records)
        assert f"syslog at {socket_path}: No such file" in failure(world)
        with rsyslogd(socket_path, output):
            forward(world)
            wait_until(lambda: output.read_text(errors="replace").endswith(all_lines(world)[-1]))
    messages = [line.split(" ", 2) for line in output.read_text().splitlines()]
    assert joined(text for _, _, text in messages) == world.log_file.read_text()
    assert [priority for priority, _, _ in messages[-2:]] == ["authpriv.notice", "authpriv.info"]


def test_a_syslog_that_takes_a_stream(world, socket_path):
    world.policy(audit={"forward": [{"type": "syslog", "socket": socket_path}]})
    append(world, NOTE)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(socket_path))
        listener.listen()
        forward(world)
        with listener.accept()[0] as peer, peer.makefile() as stream:
            assert [line.split(" stint: ")[1] for line in stream] == all_lines(world)


def test_the_journal_gets_fields_that_no_text_can_add_to(world, socket_path):
    world.policy(audit={"forward": [{"type": "journal", "socket": socket_path}]})
    append(world, {"event": "deny", "run": "a\nPRIORITY=0", "reason": "\nPRIORITY=0"}, LONG)
    with datagrams(socket_path) as received:
        forward(world)
    entries = [dict(line.split("=", 1) for line in each.decode().splitlines()) for each in received]
    assert joined(entry.pop("MESSAGE") for entry in entries) == world.log_file.read_text()
    assert entries[0] == {
        "SYSLOG_IDENTIFIER": "stint",
        "SYSLOG_FACILITY": "10",
        "PRIORITY": "5",
        "STINT_SEQ": "1",
        "STINT_RUN": r"a\x0aPRIORITY=0",
        "STINT_EVENT": "deny",
    }


def test_a_destination_that_is_down_holds_up_no_other(world, collector, socket_path):
    working = json.loads(world.policy_file.read_text())["audit"]["forward"]
    world.policy(audit={"forward": [{"type": "journal", "socket": socket_path}, *working]})
    append(world, NOTE)
    assert "cannot forward the log to journal" in failure(world)
    assert collector.text() == world.log_file.read_text()
