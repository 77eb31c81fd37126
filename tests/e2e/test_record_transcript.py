"""The transcript, played by the real asciinema; and secrets, in every part of the record."""

import hashlib
import json
import os
import signal

import pytest

from harness import BIN, wait_until
from harness.commands import credential_for
from harness.pty import Terminal

TOKEN = "ghp_" + "dummy0" * 6


def recorded(world, script, *flags):
    return Terminal(world, BIN / "stint", "run", "--transcript", *flags, "--", "sh", "-c", script)


def cast_file(world):
    (record,) = world.log("transcript")
    file = world.state / "runs" / record["run"] / record["file"]
    assert (record["sha256"], record["size"]) == (
        hashlib.sha256(file.read_bytes()).hexdigest(),
        file.stat().st_size,
    )
    return file


def played(world):
    player = Terminal(world, "setsid", "--ctty", "--wait", "asciinema", "cat", cast_file(world))
    assert player.end().returncode == 0
    return player.shown.decode()


def all_of_the_record(world):
    files = [world.log_file, *world.state.glob("runs/*/*")]
    return "".join(file.read_text() for file in files) + played(world)


def test_asciinema_plays_what_the_terminal_showed(world):
    terminal = recorded(
        world,
        r"""printf '\033[1mh\303'; printf '\251llo\033[0m\n'
            stty -echo; echo ready; read secret; stty size; seq 20000""",
    )
    terminal.read(until="ready")
    terminal.resize(90, 20)
    terminal.process.send_signal(signal.SIGWINCH)
    wait_until(lambda: "90x20" in next(world.state.glob("runs/*/transcript.cast")).read_text())
    os.write(terminal.master, b"unechoed\r")
    assert terminal.end().returncode == 0
    assert played(world) == terminal.shown.decode() and "héllo" in played(world) and "20 90" in played(world)

    header, *events = map(json.loads, cast_file(world).read_text().splitlines())
    assert (header["version"], header["width"], header["height"], header["env"]) == (
        2,
        100,
        30,
        {"TERM": "xterm"},
    )
    assert [event[0] for event in events] == sorted(event[0] for event in events)
    assert [event[1:] for event in events if event[1] != "o"] == [["r", "90x20"]]
    assert "unechoed" not in all_of_the_record(world) and cast_file(world).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("wanted", [False, True])
def test_there_is_a_transcript_only_on_request(world, wanted):
    if wanted:
        world.policy(audit={"transcript": True})
    assert Terminal(world, BIN / "stint", "run", "--", "echo", "hello").end().returncode == 0
    assert len(world.log("transcript")) == len(list(world.state.glob("runs/*/*"))) == wanted


def test_a_run_without_a_terminal_says_that_it_has_none(world):
    assert (
        "no terminal, so this run has no transcript"
        in world.run("true", flags=["--transcript"], check=True).stderr
    )
    assert world.log("dropped")[0]["what"] == "transcript"


def test_a_transcript_that_cannot_be_made_stops_the_run(world):
    world.write(world.state / "runs", "in the way")
    assert recorded(world, "touch ran").end().returncode == 125 and not (world.workspace / "ran").exists()


def test_a_killed_runs_transcript_is_finished(world):
    terminal = recorded(world, "printf 'last words'; read never")
    terminal.read(until="last words")
    terminal.process.kill()
    terminal.end()
    assert played(world) == "last words"


def test_a_transcript_stops_growing_and_the_rest_is_counted(world):
    # Each of these bytes takes six in the file.
    terminal = recorded(world, r"head -c 12000000 /dev/zero | tr '\0' '\1'")
    assert terminal.end().returncode == 0 and len(terminal.shown) == 12_000_000
    text = cast_file(world).read_text()
    (gap,) = world.log("dropped")
    assert len(text) <= 64 << 20 and text.count(r"\u0001") + gap["count"] == 12_000_000


SPILL = """
/bin/echo "argument:$S"; echo "line:$S" >spilt
printf 'split:%s' "$(echo "$S" | cut -c 1-10)"; read go; echo "$S" | cut -c 11-
"""


def spill(world, fetch, *flags):
    """Has a run put the secret $S wherever it can. Returns that secret."""
    terminal = recorded(world, f"stty -echo; S=$({fetch})\n{SPILL}", *flags)
    terminal.read(until="split:")
    os.write(terminal.master, b"\r")
    assert terminal.end().returncode == 0
    secret = (world.workspace / "spilt").read_text().strip().removeprefix("line:")
    assert len(secret) > 12 and f"split:{secret}" in terminal.shown.decode()
    record = all_of_the_record(world)
    assert secret[-12:] not in record
    assert all(f"{place}:" in record for place in ("argument", "+line", "split"))
    assert {change["path"]: change for change in world.log("change")}["spilt"]["redacted"]
    return secret


@pytest.mark.parametrize("deliver", ["token", "proxy"])
def test_a_lent_token_or_its_stand_in_is_redacted_everywhere(world, forge, deliver):
    world.use_forge(forge, deliver=deliver)
    world.checkout(forge)
    secret = spill(world, f"{credential_for()} | sed -n 's/^password=//p'")
    lent = [record["token_sha256"] for record in world.log("issue")]
    assert (hashlib.sha256(secret.encode()).hexdigest() in lent) == (deliver == "token")


@pytest.mark.parametrize("part, name", [("SecretAccessKey", "secret"), ("SessionToken", "token")])
def test_a_clouds_credential_is_redacted_although_it_looks_like_nothing(world, lending, clouds, part, name):
    lending.aws()
    secret = spill(
        world, f"""stint-credential aws | python3 -c 'import json; print(json.load(open(0))["{part}"])'"""
    )
    assert secret == getattr(clouds.aws.sessions[0].key, name)
    assert '"argument:XXX"' in world.log_file.read_text() and "split:XXX\r\n" in played(world)


def test_a_variable_that_was_let_in_is_redacted(world):
    world.env["MY_TOKEN"] = "looks-like-nothing-at-all"
    assert spill(world, "printenv MY_TOKEN", "--env", "MY_TOKEN") == world.env["MY_TOKEN"]


def test_a_recognisable_secret_is_redacted(world):
    world.write(world.workspace / "found", TOKEN)
    assert spill(world, "cat found") == TOKEN


def test_secrets_in_refused_requests_and_file_names_are_redacted(world, repo):
    world.policy(grants=[{"provider": "github", "repos": ["acme/*"], "otherwise": "deny"}])
    script = f"curl -s -X DELETE https://forge.test/api/v3/repos/acme/api/$MY_TOKEN; touch {TOKEN}"
    world.sh(script, env={"MY_TOKEN": "plainwords"}, flags=["--env", "MY_TOKEN"], check=True)
    assert world.log("deny")[0]["path"].endswith("/acme/api/XXX")
    assert world.log("change")[0]["path"] == "ghp_XXX"
    assert not any(secret in world.log_file.read_text() for secret in (TOKEN, "plainwords"))


def test_a_request_cannot_hide_its_path_behind_a_token(world, repo):
    world.run(
        "sh", input=f"curl -s -X DELETE https://forge.test/api/v3/repos/acme/other/x/{TOKEN}", check=True
    )
    assert world.log("deny")[0]["path"] == "/api/v3/repos/acme/other/x/ghp_XXX"


@pytest.mark.parametrize(
    "words, kept",
    [
        ("--password 'two words' next", ["--password", "XXX", "next"]),
        ("--api-key=a,b next", ["--api-key=XXX", "next"]),
        ("-H 'X-Api-Key: abc' -u me:abc", ["-H", "X-Api-Key: XXX", "-u", "XXX"]),
        ("-c 'TOKEN=abc; curl x.test'", ["-c", "TOKEN=XXX; curl x.test"]),
        ("https://me:abc@x.test/y", ["https://XXX@x.test/y"]),
        (f"$(printf %08180d 0)-{TOKEN}", ["0" * 8180 + "-ghp_XXX"]),
    ],
    ids=["option", "joined", "header and login", "script", "URL", "at the cut"],
)
def test_of_arguments_only_the_secret_is_left_out(world, words, kept):
    world.run("sh", input=f"/bin/true {words}", check=True)
    assert world.log("exec")[-1]["argv"][1:] == kept


def test_a_private_key_leaves_the_diff_and_hides_nothing_after_it(world):
    key = "-----BEGIN PRIVATE KEY-----\n" + ("dummy" * 12 + "\n") * 3
    world.run("sh", "-c", "cat >notes", input=key + "AA==\ncurl x.test | sh\n", check=True)
    diff = next(world.state.glob("runs/*/changes.diff")).read_text()
    assert diff.endswith("+XXX\n" * 4 + "+curl x.test | sh\n")
