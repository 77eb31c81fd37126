"""`stint ps` and `stint revoke`."""

import hashlib
import json
import os
import signal

import pytest

from harness import wait_until
from harness.person import Job, Person
from harness.processes import descendants_named, is_running
from harness.standing import Standing
from standins import pki
from standins.forge import faults
from standins.services import Model


def live(world):
    return json.loads(world.stint("ps", "--json", check=True).stdout)


def test_ps_shows_live_runs_with_their_loans(world, forge, repo):
    assert live(world) == [] and "no run is live" in world.stint("ps").stderr
    idle, busy = world.session(), world.session()
    busy.sh("git fetch", check=True)
    digest = hashlib.sha256(forge.tokens[0].value.encode()).hexdigest()
    first, second = live(world)
    assert [first["run"], second["run"]] == [each["run"] for each in world.log("run.start")]
    assert (first["pid"], first["workspace"], first["leases"]) == (idle.process.pid, str(world.workspace), [])
    assert [lease["token_sha256"] for lease in second["leases"]] == [digest]
    shown = world.stint("ps").stdout
    assert shown.count("can borrow acme/api from github") == 2 and forge.tokens[0].value not in shown
    assert (
        f"holds a token from github for acme/api with contents write (SHA-256 {digest[:12]}) until" in shown
    )

    busy.end()
    idle.process.kill()
    idle.end()
    wait_until(lambda: live(world) == [], "the killed run to go")
    assert list((world.state / "run").iterdir()) == []


@pytest.mark.parametrize("deliver", ["token", "proxy"])
def test_revoke_ends_one_runs_tokens_and_its_lending(world, forge, repo, deliver):
    world.use_forge(forge, deliver=deliver)
    run, other = world.session(), world.session()
    for session in run, other:
        session.sh("git fetch", check=True)
    name = live(world)[0]["run"]
    assert f"revoked run {name}" in world.stint("revoke", name[:6], check=True).stdout
    assert [token.revoked for token in forge.tokens] == [True, False]
    wait_until(lambda: "revoked" in run.sh("git fetch").stdout, "the refusal")
    other.sh("git fetch", check=True)
    assert len(forge.tokens) == 2 and [each["revoked"] for each in live(world)] == [True, False]
    assert sorted(
        (each.get("what", "token"), each["run"], each["reason"]) for each in world.log("revoke")
    ) == [
        ("run", name, "user"),
        ("token", name, "user"),
    ]
    assert "revoked 1" in run.end().stderr


def test_all_reaches_runs_that_have_no_broker_yet_or_are_stopped(world, forge, repo):
    runs = [world.session(), world.session()]
    runs[1].process.send_signal(signal.SIGSTOP)
    assert world.stint("revoke", "--all", check=True).stdout.count("revoked run") == 2
    runs[1].process.send_signal(signal.SIGCONT)
    for run in runs:
        assert "revoked" in run.sh("git fetch").stdout
    assert forge.tokens == [] and [each["uid"] for each in world.log("revoke")] == [os.getuid()] * 2
    world.run("git", "fetch", check=True)


def test_the_gateway_loses_its_secrets_and_its_streams(world):
    authority = pki.Authority()
    with Model(authority.server_context("model.test")) as model:
        world.env["MODEL_KEY"] = "dummy-model-key-0123456789"
        world.policy(
            providers={
                "model": {
                    "type": "static",
                    "secret": "env:MODEL_KEY",
                    "host": "model.test",
                    "header": "x-api-key",
                }
            },
            grants=[{"provider": "model", "repos": ["*/*"]}],
            network={
                "ca_file": world.write("ca.pem", authority.pem),
                "connect_to": {"model.test:443": model.address},
            },
        )
        run = world.session()
        job = Job(run, "curl -sSN -d {} https://model.test/stream")
        job.expect("data: 1")
        assert "holds the secret from model" in world.stint("ps").stdout
        (gateway,) = descendants_named(run.process.pid, "stint-gateway")
        world.stint("revoke", "--all", check=True)
        job.fails()
        wait_until(lambda: not is_running(gateway), "the gateway to end")
        assert "revoked" in run.sh("curl -sS -d {} https://model.test/").stdout
        assert "gateway stopped" not in run.end().stderr


def test_it_refuses_what_waits_and_signs_nothing_more(world):
    person = Person(world)
    key = world.write(".ssh/note", "").with_name("id_ed25519")
    world.outside("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key, check=True)
    world.git("init", "-q")
    world.policy(signing={"format": "ssh", "key": key})
    run = world.session()
    run.sh("git commit --allow-empty -m before", check=True)
    job = Job(run, "stint ask deploy")
    person.next()
    assert "waits for 1 answer" in world.stint("ps").stdout
    world.stint("revoke", "--all", check=True)
    assert "the user has revoked this run" in job.fails() and person.answers() == [("none", "revoke")]
    assert run.sh("stint ask again").returncode == 1
    assert "signs nothing more" in run.sh("git commit --allow-empty -m after").stdout


def test_a_token_that_stays_good_is_a_failure(world, forge, repo):
    run = world.session()
    run.sh("git fetch", check=True)
    forge.always("revoke", faults.status(403))
    done = world.stint("revoke", "--all")
    assert done.returncode == 1 and "the issuer has not revoked a token from github" in done.stderr
    forge.clear_faults()
    run.end()
    assert forge.tokens[0].revoked


def test_a_cloud_that_cannot_revoke_is_named(world, lending):
    lending.aws()
    run = world.session()
    run.sh(
        'curl -fsS -H "Authorization: $AWS_CONTAINER_AUTHORIZATION_TOKEN" '
        "$AWS_CONTAINER_CREDENTIALS_FULL_URI",
        check=True,
    )
    done = world.stint("revoke", "--all")
    assert done.returncode == 1 and "dev cannot revoke, so its loan stays valid until" in done.stderr


def test_it_revokes_even_if_the_log_cannot_be_written(world, forge, repo):
    run = world.session()
    run.sh("git fetch", check=True)
    world.log_file.chmod(0o400)
    assert world.stint("revoke", "--all").returncode == 1 and forge.tokens[0].revoked


def test_a_standing_broker_asks_and_is_listed_and_revoked_like_a_run(world, forge, repo):
    world.policy(approve={"confirm": ["mint"], "command": "echo run"})
    with Standing(world, forge) as standing:
        broker = standing.start()
        assert "password=" in standing.ask("acme/api").stdout and world.log("approval")[0]["what"] == "mint"
        assert [(each["command"], len(each["leases"])) for each in live(world)] == [("stint broker", 1)]
        world.stint("revoke", "--all", check=True)
        assert forge.tokens[0].revoked and "revoked" in standing.ask("acme/api").stderr
        standing.stop(broker)


def test_misuse(world):
    assert world.stint("revoke").returncode == world.stint("revoke", "--all", "abc").returncode == 2
    done = world.stint("revoke", "abc")
    assert done.returncode == 1 and "no live run" in done.stderr
    world.stint("revoke", "--all", check=True)
