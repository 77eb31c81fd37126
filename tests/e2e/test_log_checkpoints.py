"""Signed checkpoints, rotation and retention."""

import base64
import json
import shutil
import time

import pytest

from harness import BIN, wait_until
from harness.chain import DAY_S, age, all_lines, append, chained, folder, rotated
from harness.standing import Standing

FILLER = {"event": "note", "text": "x" * 17000}


def sign(world, **options):
    return world.stint("log", "checkpoint", check=True, **options).stdout


def verify(world, *words, **options):
    return world.stint("log", "verify", *words, check=True, **options).stdout


def findings(world, *words, **options):
    done = world.stint("log", "verify", *words, **options)
    assert done.returncode == 1 and "broken: " in done.stdout, done
    return done.stdout


def notes(count):
    return [{"event": "note", "text": f"note {number}"} for number in range(count)]


def make_key(world, name):
    world.outside("openssl", "genpkey", "-algorithm", "ed25519", "-out", world.home / name, check=True)
    return world.home / name


@pytest.fixture
def signed(world):
    """Records 4 and 8 are checkpoints, and two more follow."""
    for _ in range(2):
        append(world, *notes(3))
        sign(world)
    append(world, *notes(2))
    return all_lines(world)


def test_openssl_accepts_a_signature_over_the_documented_text(world, signed):
    record = json.loads(signed[7])
    fields = ["seq", "prev", "follows_seq", "follows", "first", "signed_at"]
    text = world.write("text", "stint checkpoint 1\n" + "".join(f"{record[key]}\n" for key in fields))
    key = world.write("log.pub", world.stint("log", "key", check=True).stdout)
    signature = world.write("signature", base64.b64decode(record["signature"]))
    command = ["openssl", "pkeyutl", "-verify", "-rawin", "-pubin", "-inkey", key]
    world.outside(*command, "-in", text, "-sigfile", signature, check=True)
    assert record["follows_seq"] == 4 and "PRIVATE" not in key.read_text()
    assert f"signed up to record 8, by key {record['key'][:12]}; 2 later" in verify(world)


@pytest.mark.parametrize("kept", [8, 9])
def test_records_after_the_last_checkpoint_are_no_finding(world, signed, kept):
    world.log_file.write_text("".join(signed[:kept]))
    assert verify(world).startswith(f"ok: {kept} records")


def test_a_killed_run_is_no_finding(world, signed):
    session = world.session()
    session.process.kill()
    session.end()
    assert world.log("run.start") and "signed up to record 8" in verify(world)


@pytest.mark.parametrize("kept", [7, 4, 2, 0])
def test_a_cut_past_a_checkpoint_shows_even_after_the_log_grows_and_is_signed_again(world, signed, kept):
    world.log_file.write_text("".join(signed[:kept]))
    assert f"the log was cut: it ends with record {kept}, but checkpoint 8" in findings(world)
    append(world, *({**note, "text": "later"} for note in notes(9)))
    assert "record 8 is not the checkpoint that was signed" in findings(world)
    for _ in range(2):
        append(world, *notes(1))
        sign(world)
        assert "follows checkpoint 8, which is not in the log" in findings(world)


def test_a_removed_log_shows(world, signed):
    world.log_file.unlink()
    assert "the log was cut" in findings(world)


def test_a_rewritten_chain_shows(world, signed):
    records = [json.loads(line) for line in signed]
    world.log_file.write_text("".join(chained(records)))
    verify(world)
    records[1]["text"] = "something else"
    world.log_file.write_text("".join(chained(records)))
    assert findings(world).startswith("line 4: checkpoint 4 does not match its signature")
    world.log_file.write_text("".join(chained(each for each in records if each["event"] == "note")))
    assert "cut or rewritten" in findings(world)


def test_a_crash_between_a_checkpoint_and_its_copy_is_no_finding(world, signed):
    (folder(world) / "checkpoint.json").write_text(signed[3])
    verify(world)
    sign(world)
    verify(world)


def test_a_key_and_a_checkpoint_kept_elsewhere_show_what_the_account_can_hide(world, signed):
    key = world.write("safe/log.pub", world.stint("log", "key").stdout)
    kept = world.write("safe/checkpoints", sign(world))
    verify(world, "--key", key, "--checkpoint", kept)

    world.log_file.write_text("".join(signed[:5]))
    (folder(world) / "checkpoint.json").write_text(signed[3])
    verify(world, "--key", key)
    assert "the log was cut" in findings(world, "--checkpoint", kept)

    world.log_file.unlink()
    shutil.rmtree(folder(world))
    append(world, *({**note, "text": "forged"} for note in notes(10)))
    assert json.loads(sign(world))["seq"] == json.loads(kept.read_text())["seq"]
    verify(world, "--key", key)
    assert "cut or rewritten" in findings(world, "--checkpoint", kept)

    shutil.rmtree(world.state)
    append(world, *notes(3))
    assert "no checkpoint in the log is signed" in findings(world, "--key", key)
    sign(world)
    verify(world)
    assert "is not signed by a key that --key names" in findings(world, "--key", key)


def test_a_chain_from_a_file_or_a_pipe_is_checked_on_another_machine(world, signed):
    key = world.write("log.pub", world.stint("log", "key").stdout)
    export = world.write("export.jsonl", "".join(signed))
    shutil.rmtree(world.state)
    assert "never signed here" in findings(world, export)
    assert "signed up to record 8" in verify(world, export, "--key", key)
    assert "signed up to record 8" in verify(world, "-", "--key", key, input="".join(signed))
    assert "record 1 is missing" in findings(world, "-", "--key", key, input="".join(signed[2:]))
    assert "no record to check" in findings(world, "-", input="")


@pytest.mark.parametrize(
    "words, said",
    [
        (["--key", "/dev/null"], "holds no Ed25519 public key"),
        (["--key", "absent"], "cannot read the key"),
        (["--checkpoint", "/dev/null"], "holds no checkpoint"),
        (["absent"], "No such file"),
        (["/"], "Is a directory"),
    ],
)
def test_verify_refuses_bad_input(world, words, said):
    append(world, *notes(1))
    done = world.stint("log", "verify", *words)
    assert (done.returncode, done.stdout) == (1, "") and said in done.stderr


def test_the_policys_key_signs_and_an_earlier_key_stays_trusted(world, signed):
    key = make_key(world, "log.pem")
    config = world.write("other.yaml", f"{{version: 1, audit: {{key: 'command:cat {key}'}}}}")
    assert json.loads(world.stint("log", "--config", config, "checkpoint").stdout)["seq"] == 11
    public = world.outside("openssl", "pkey", "-pubout", "-in", key).stdout
    assert world.stint("log", "key", "--config", config).stdout == public
    assert "signed up to record 11" in verify(world)
    key.write_text("dummy-not-a-key")
    done = world.stint("log", "checkpoint", "--config", config)
    assert done.returncode == 1 and "audit.key: it is not an Ed25519" in done.stderr
    assert "dummy" not in done.stderr


def test_an_exit_signs_only_when_that_is_due(world):
    for _ in range(2):
        world.run("true", check=True)
    assert not world.log("log.checkpoint") and not (world.state / "log-keys").exists()
    age(folder(world) / "upkeep", days=11 * 60 / DAY_S)
    world.run("true", check=True)
    wait_until((folder(world) / "checkpoint.json").exists)
    world.run("true", check=True)
    assert [record["seq"] for record in world.log("log.checkpoint")] == [world.log("run.end")[2]["seq"] + 1]


def test_a_standing_broker_signs_without_exiting(world, forge):
    world.use_forge(forge)
    world.policy(audit={"checkpoint_every": "1s"})
    with Standing(world, forge) as standing:
        broker = standing.start()
        wait_until((folder(world) / "checkpoint.json").exists)
        assert "signed up to record 2" in verify(world)
        standing.stop(broker)


def test_no_sandbox_reaches_the_key(world, signed):
    own = world.state / "log-keys" / "own-1.pem"
    assert "PRIVATE" in own.read_text() and own.stat().st_mode & 0o777 == 0o600
    assert "No such file" in world.run("cat", own).stderr
    named = make_key(world, "log.pem")
    assert "PRIVATE" in world.run("cat", named, flags=["--read", named]).stdout
    world.policy(audit={"key": f"file:{named}"})
    for path in (own, own.parent, named):
        done = world.run("cat", path, flags=["--read", path])
        assert (done.returncode, done.stdout) == (125, "") and "could read" in done.stderr


@pytest.mark.parametrize("name", ["audit.jsonl.d", "audit.jsonl.d/policies", "runs", "runs/0123"])
def test_no_sandbox_reaches_the_folders_beside_a_log_elsewhere(world, name):
    path = world.write(f"logs/{name}/file", "").parent
    world.run("true", flags=["--read", path], check=True)
    world.policy(audit={"path": world.home / "logs" / "audit.jsonl"})
    done = world.run("true", flags=["--read", path])
    assert done.returncode == 125 and "could read" in done.stderr


@pytest.fixture
def three_rotated(world):
    """Each rotated file has one run, with a folder and a policy of its own."""
    world.policy(audit={"rotate_size": "16KiB"})
    runs = []
    for number in range(3):
        world.run("true", flags=["--allow", f"host{number}.test"], check=True)
        runs.append(world.log("run.start")[-1]["run"])
        world.write(world.state / "runs" / runs[-1] / "below" / "file", "")
        append(world, FILLER)
        sign(world)
    assert len(rotated(world)) == 3
    return runs


def test_rotation_keeps_one_chain_that_every_reader_sees(world, three_rotated):
    records = [json.loads(line) for line in all_lines(world)]
    assert [record["seq"] for record in records] == list(range(1, len(records) + 1))
    assert verify(world).startswith(f"ok: {len(records)} records")
    assert [json.loads(line) for line in world.stint("log", "--json").stdout.splitlines()] == records
    assert "host0.test" in world.stint("log", "policy", three_rotated[0], check=True).stdout
    assert world.log()[0]["file"] == rotated(world)[-1].name
    assert {file.stat().st_mode & 0o777 for file in (*rotated(world), world.log_file)} == {0o600}


def test_a_rotated_file_that_is_edited_or_removed_shows(world, three_rotated):
    for file in rotated(world):
        text = file.read_text()
        file.write_text(text.replace('"status":0', '"status":1'))
        assert findings(world).startswith(f"{file.name}, line ")
        file.unlink()
        assert "is missing" in findings(world)
        file.write_text(text)
    verify(world)


@pytest.mark.parametrize("left", [None, "", '{"v":1,"se'])
def test_a_crash_in_the_middle_of_a_rotation_is_no_finding(world, left):
    append(world, *notes(2))
    sign(world)
    world.log_file.rename(folder(world) / f"{3:020}.jsonl")
    if left is not None:
        world.log_file.write_text(left)
    verify(world)
    world.run("true", check=True)
    verify(world)


def test_rotation_under_concurrent_runs_and_a_follower_loses_nothing(world):
    world.policy(audit={"rotate_size": "4KiB"})
    append(world, FILLER)
    followed = world.home / "followed"
    with followed.open("w") as output:
        world.spawn(BIN / "stint", "log", "--follow", "--json", stdout=output)
    wait_until(followed.read_text)
    runs = [world.spawn(BIN / "stint", "run", "true") for _ in range(12)]
    assert [world.finish(run).returncode for run in runs] == [0] * 12
    last = json.loads(sign(world))["seq"]
    wait_until(lambda: followed.read_text().count("\n") >= last)
    records = [json.loads(line) for line in followed.read_text().split("\n")[:last]]
    assert [record["seq"] for record in records] == list(range(1, last + 1))
    assert sum(record["event"] == "run.end" for record in records) == 12
    assert rotated(world) and verify(world)


def test_retention_removes_old_files_with_their_runs_and_the_chain_still_checks(world, three_rotated):
    files = rotated(world)
    foreign = world.write(world.state / "runs" / "0123456789abcdef" / "file", "")
    policies = [
        next(p for p in folder(world).glob("policies/*.json") if f"host{n}." in p.read_text())
        for n in range(3)
    ]
    age(*files[:2], days=31)
    age(*policies[:2], days=32)
    sign(world)
    assert rotated(world) == files

    world.policy(audit={"keep": "30d"})
    sign(world)
    assert rotated(world) == files[2:] and foreign.exists()
    assert [(world.state / "runs" / run).exists() for run in three_rotated] == [False, False, True]
    assert [policy.exists() for policy in policies] == [False, False, True]
    assert world.log("log.pruned")[0]["up_to"] == int(files[1].stem)
    assert f"retention has removed the records before {int(files[1].stem) + 1}" in verify(world)

    files[2].unlink()
    assert f"record {int(files[1].stem) + 1} is missing" in findings(world)


def test_retention_of_every_rotated_file_keeps_the_numbers_going(world, three_rotated):
    world.policy(audit={"keep": "1d"})
    last = world.log()[-1]["seq"]
    age(*rotated(world), days=2)
    sign(world)
    world.run("true", check=True)
    assert not rotated(world) and world.log("run.start")[0]["seq"] > last and verify(world)


def test_with_retention_a_quiet_log_is_rotated_after_a_day(world):
    append(world, {"event": "note", "time": time.strftime("%FT%TZ", time.gmtime(time.time() - 2 * DAY_S))})
    sign(world)
    assert not rotated(world)
    world.policy(audit={"keep": "3650d"})
    sign(world)
    assert len(rotated(world)) == 1


@pytest.mark.parametrize(
    "audit, said",
    [
        ({"rotate_size": "1KiB"}, "audit.rotate_size: is not valid"),
        ({"keep": "90"}, "audit.keep: is not valid"),
        ({"key": "dummy"}, "where the secret is"),
        ({"forward": [{"type": "kafka"}]}, "syslog, journal or https"),
        ({"forward": [{"type": "https", "url": "http://collector.test"}]}, "an https:// URL"),
        ({"forward": [{"type": "syslog", "token": "env:A"}]}, "unknown key"),
        ({"forward": [{"type": "journal", "socket": "/" + "x" * 107}]}, "up to 107 bytes"),
    ],
)
def test_bad_settings_are_refused(world, audit, said):
    world.policy(audit=audit)
    done = world.stint("log")
    assert done.returncode == 1 and said in done.stderr
