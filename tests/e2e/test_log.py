"""The log: its chain, its readers, and what happens when it cannot be written."""

import hashlib
import json
import re
import resource

import pytest

from harness import BIN
from harness.chain import append
from harness.commands import credential_for


def lines(world):
    return world.log_file.read_text().splitlines(keepends=True)


@pytest.fixture
def six_records(world):
    for _ in range(2):
        world.run("true", check=True)
    return lines(world)


def test_every_record_is_stamped_and_chained_in_a_private_file(world, repo):
    world.sh(credential_for(), check=True)
    prev = "0" * 64
    for seq, (line, record) in enumerate(zip(lines(world), world.log()), 1):
        assert (record["v"], record["seq"], record["prev"]) == (1, seq, prev)
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", record["time"])
        prev = hashlib.sha256(line.rstrip("\n").encode()).hexdigest()
    events = ["run.start", "exec", "exec", "issue", "revoke", "run.end"]
    assert [record["event"] for record in world.log()] == events
    assert {"user", "host", "workspace", "command", "repos", "policy_sha256"} <= set(world.log()[0])
    assert world.log_file.stat().st_mode & 0o777 == 0o600
    assert (
        world.stint("log", "verify", check=True).stdout
        == f"ok: 6 records in one chain; the last line's SHA-256 is {prev}\n"
    )


@pytest.mark.parametrize("index", range(5))
@pytest.mark.parametrize("tampering", ["edit", "remove", "swap", "garble"])
def test_tampering_before_the_last_record_is_found_and_named(world, six_records, tampering, index):
    records = six_records
    pair = slice(index, index + 2)
    records[pair] = {
        "edit": [records[index].replace('"time":"2', '"time":"1'), records[index + 1]],
        "remove": [records[index + 1]],
        "swap": [records[index + 1], records[index]],
        "garble": [records[index][:40] + "\n", records[index + 1]],
    }[tampering]
    world.log_file.write_text("".join(records))
    done = world.stint("log", "verify")
    assert done.returncode == 1
    assert re.search(
        rf"^line {index + 1}: .*record {index + 1} (was changed|is missing|was damaged)", done.stdout, re.M
    )


def test_fifty_concurrent_runs_keep_one_chain(world, forge, repo):
    runs = [world.spawn(BIN / "stint", "run", "sh", "-c", credential_for()) for _ in range(50)]
    assert [world.finish(run).returncode for run in runs] == [0] * 50
    assert world.stint("log", "verify", check=True).stdout.startswith("ok: 300 records")
    assert len({record["token_sha256"] for record in world.log("issue")}) == 50


@pytest.mark.parametrize("kept", [1, 50, -1])
def test_a_torn_last_line_blocks_nothing_and_is_kept(world, six_records, kept):
    torn = "".join(six_records[:5]) + six_records[5][:kept]
    world.log_file.write_text(torn)
    world.stint("log", "verify", check=True)
    world.run("true", check=True)
    assert world.log_file.read_text().startswith(torn + "\n")
    assert ("torn by a crash" in world.stint("log", "verify", check=True).stdout) == (kept != -1)


def test_no_log_no_run(world):
    world.run("true", check=True)
    world.log_file.chmod(0o400)
    done = world.run("echo")
    assert (done.returncode, done.stdout) == (125, "") and "cannot write the log" in done.stderr


def test_no_log_no_token(world, forge, repo):
    session = world.session()
    world.log_file.chmod(0o400)
    done = session.sh(credential_for())
    assert "cannot write the log" in done.stdout and "password" not in done.stdout
    session.end()
    assert [token.revoked for token in forge.tokens] == [True]


def test_a_write_that_fails_halfway_leaves_no_torn_line(world, repo):
    for _ in range(40):
        world.run("true", check=True)
    before = world.log_file.read_text()
    limit = len(before) + 100
    done = world.run("echo", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert done.returncode == 125 and "File too large" in done.stderr
    assert world.log_file.read_text() == before


def test_text_stays_text_and_secrets_stay_out(world):
    token = "ghp_" + "a1B2" * 9
    world.run(
        "true",
        "\x1b[2J\nforged\u202e",
        f"--token={token}",
        "use:dummy-withheld-value",
        env={"ANY": "dummy-withheld-value"},
        check=True,
    )
    assert len(world.log()) == 3
    for text in (world.log_file.read_text(), world.stint("log").stdout, world.stint("log", "--json").stdout):
        assert "forged" in text and not re.search(f"\x1b|\u202e|{token}|dummy-withheld", text)


def test_log_prints_all_runs_or_one(world, six_records):
    records = world.log()
    assert [json.loads(line) for line in world.stint("log", "--json").stdout.splitlines()] == records
    shown = world.stint("log", "--run", records[2]["run"][:8]).stdout.splitlines()
    assert [line.split()[1:3] for line in shown] == [
        [records[2]["run"], "run.start"],
        [records[2]["run"], "exec"],
        [records[2]["run"], "run.end"],
    ]
    assert world.stint("log", "--run", "none").returncode == 1


def test_follow_prints_new_records(world):
    follower = world.spawn(BIN / "stint", "log", "--follow", "--json")
    world.run("true", check=True)
    assert [json.loads(follower.stdout.readline()) for _ in range(3)] == world.log()


def test_an_edit_just_before_a_torn_line_is_found(world, six_records):
    world.log_file.write_text("".join(six_records) + '{"v":1,"seq":7,"ti')
    world.run("true", check=True)
    world.stint("log", "verify", check=True)
    edited = six_records[5].replace('"status":0', '"status":7')
    world.log_file.write_text(world.log_file.read_text().replace(six_records[5], edited))
    assert world.stint("log", "verify").stdout.startswith("line 6: record 6 was changed")


@pytest.mark.parametrize("end", ['"inner":{"a":1}', '"text":"}', r'"text":"\"}', '"text":"\0\0"}'])
def test_a_torn_line_that_ends_like_a_record_is_no_finding(world, end):
    append(world, {"event": "note"}, {"event": "note", "rest": 0})
    world.log_file.write_text(world.log_file.read_text().replace('"rest":0}\n', end))
    world.run("true", check=True)
    assert "line 2: torn by a crash" in world.stint("log", "verify", check=True).stdout


def test_a_file_that_is_no_log_is_left_alone(world):
    notes = world.write("notes.txt", "one\ntwo\n", 0o644)
    world.policy(audit={"path": notes})
    assert world.run("true").returncode == 125
    assert (notes.read_text(), notes.stat().st_mode & 0o777) == ("one\ntwo\n", 0o644)


@pytest.mark.parametrize(
    "words", [["/dummy/value"], ["dummypass"], ["--password=dummy"], ["--token", "dummy"], ["-u", "me:dummy"]]
)
def test_a_secret_among_the_arguments_is_left_out(world, words):
    world.run("true", *words, "kept", env={"ONE": "/dummy/value", "TWO": "dummypass"}, check=True)
    assert "dummy" not in world.log_file.read_text() and world.log()[0]["command"][-1] == "kept"
