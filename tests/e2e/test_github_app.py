"""Minting and revoking, with the forge at its best and its worst."""

import json
import os
import signal
from datetime import datetime
from pathlib import Path

import jwt
import pytest

from harness import wait_until
from harness.processes import descendants_named
from harness.tools import tool
from standins.forge import faults

REQUEST = r"printf 'protocol=https\nhost=forge.test\npath=acme/api\n%s\n'"
GET = f"{REQUEST} | git-credential-stint get"


def password(done):
    return dict(line.split("=", 1) for line in done.stdout.splitlines())["password"]


def refusal(world):
    done = world.sh(GET)
    assert done.stdout == "quit=1\n" and world.log("issue") == []
    assert world.log("deny")[-1]["reason"] in done.stderr
    return done.stderr


def seconds(stamp):
    return datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp()


def test_concurrent_requests_share_one_mint(world, forge, repo):
    forge.queue("mint", faults.delay(0.5))
    done = world.sh(f"for i in $(seq 20); do {GET} & done; wait")
    (token,) = forge.tokens
    assert done.stdout.count(token.value) == 20 and len(world.log("issue")) == 1


def test_runs_do_not_share_tokens(world, forge, repo):
    first, second = world.session(), world.session()
    assert password(first.sh(GET)) != password(second.sh(GET))
    first.end()
    assert [token.revoked for token in forge.tokens] == [True, False]


def test_the_jwt_is_backdated_and_short(world, forge, repo):
    world.use_forge(forge, provider={"app_id": None, "client_id": forge.client_id})
    world.sh(GET, check=True)
    (request,) = forge.requests_to("mint")
    claims = jwt.decode(request.headers["Authorization"].split()[1], options={"verify_signature": False})
    assert claims["iss"] == forge.client_id and claims["exp"] - claims["iat"] == 600
    assert claims["iat"] <= request.arrived_at - 60


@pytest.mark.parametrize("offset", [-7200, -300, 700, 7200])
def test_a_wrong_clock_is_corrected_once_from_the_forges(world, forge, repo, offset):
    forge.clock_offset = offset
    world.run("git", "fetch", check=True)
    assert [request.status for request in forge.requests_to("installation")] == [401, 200]
    (issue,) = world.log("issue")
    assert seconds(issue["issuer_expires_at"]) - seconds(issue["time"]) == pytest.approx(3600, abs=60)
    assert forge.tokens[0].revoked


@pytest.mark.parametrize(
    "wider",
    [
        faults.wider(permissions={"administration": "write"}),
        faults.edit(lambda reply: reply["permissions"].update(metadata="write")),
        faults.wider(repositories=["acme/payroll"]),
        faults.wider(all_repositories=True),
        faults.edit(lambda reply: reply.pop("permissions")),
        faults.edit(lambda reply: reply.update(expires_at="never")),
        faults.edit(lambda reply: reply["repositories"][0].update(full_name="other/api")),
    ],
)
def test_a_token_that_is_not_what_was_asked_for_is_revoked_unlent(world, forge, repo, wider):
    forge.add_repo("acme/payroll")
    forge.queue("mint", wider)
    assert "so it was not lent" in refusal(world)
    assert forge.tokens[0].revoked
    assert [(record["reason"], record["outcome"]) for record in world.log("revoke")] == [
        ("never lent", "revoked")
    ]


def test_a_reply_that_lists_no_repositories_is_checked_with_the_token(world, forge, repo):
    forge.queue("mint", faults.edit(lambda reply: reply.pop("repositories")))
    world.run("git", "fetch", check=True)
    assert len(forge.requests_to("repositories")) == 1


@pytest.mark.parametrize(
    "limit", [faults.secondary_rate_limit(1), faults.secondary_rate_limit(1, 429), faults.rate_limit(1)]
)
def test_a_short_rate_limit_is_waited_out(world, forge, repo, limit):
    forge.queue("mint", limit)
    world.run("git", "fetch", check=True)
    first, second = forge.requests_to("mint")
    assert second.arrived_at - first.arrived_at >= 0.9


@pytest.mark.parametrize(
    "limit, wait",
    [
        (faults.rate_limit(1530), "25m"),
        (faults.secondary_rate_limit(120), "2m"),
        (faults.secondary_rate_limit(None), "1m"),
    ],
)
def test_a_long_rate_limit_is_reported_and_respected(world, forge, repo, limit, wait):
    forge.queue("mint", limit)
    done = world.sh(f"{GET}; {GET}")
    assert (
        done.stderr.count("rate limit for this App is used up") == 2 and f"try again in {wait}" in done.stderr
    )
    assert len(forge.requests_to("mint")) == 1


def test_a_moved_repository_is_not_followed(world, forge, repo):
    forge.move_repo(repo, "acme/renamed")
    assert "renamed or transferred" in refusal(world) and len(forge.requests) == 1


def test_an_app_that_is_not_installed(world, forge):
    world.use_forge(forge)
    world.git("init", "-q")
    world.git("remote", "add", "origin", forge.add_repo("acme/api", installed=False).url)
    assert "the App is not installed on acme/api" in refusal(world)


def test_a_suspended_installation(world, forge, repo):
    forge.installation("acme").suspended = True
    assert "is suspended" in refusal(world)


def test_a_permission_that_the_app_lacks(world, forge, repo):
    forge.installation("acme").permissions = {"contents": "read", "metadata": "read"}
    assert "or narrow the grant" in refusal(world)


def test_a_key_of_another_app(world, forge, repo):
    world.use_forge(forge, provider={"app_id": forge.app_id + 1})
    assert "belong to one App" in refusal(world)


def test_an_untrusted_certificate(world, forge, repo):
    world.policy_file.write_text(world.policy_file.read_text().replace(f'"ca_file": "{forge.ca_file}",', ""))
    assert "set network.ca_file" in refusal(world) and forge.requests == []
    world.sh("git fetch", env={"SSL_CERT_FILE": str(forge.ca_file)}, check=True)


@pytest.mark.parametrize(
    "fault, words",
    [
        (faults.status(503), "try again later"),
        (faults.garbage(201), "no usable token"),
        (faults.huge(code=201), "is larger than"),
        (faults.disconnect(), "no answer from"),
        (faults.status(400, "\x1b[2J\nstint: forged"), r"\x1b[2J\x0astint: forged"),
        (faults.answer(307, headers={"Location": "https://forge.test/api/v3/app"}), "GitHub answered 307"),
    ],
)
def test_a_broken_reply_gives_its_cause(world, forge, repo, fault, words):
    forge.always("mint", fault)
    assert words in refusal(world) and forge.requests_to("app") == []


def test_a_passing_fault_is_retried(world, forge, repo):
    forge.queue("mint", faults.status(502), faults.disconnect())
    world.run("git", "fetch", check=True)


def test_a_sandbox_cannot_hammer_the_forge(world, forge, repo):
    forge.always("installation", faults.status(404))
    assert world.sh(f"for i in $(seq 40); do {GET}; done").stdout.count("quit=1") == 40
    assert len(forge.requests) < 15


@pytest.mark.parametrize("status", [401, 403])
def test_a_new_token_is_lent_only_once_the_forge_accepts_it(world, forge, repo, status):
    forge.refuse_new_tokens_for, forge.refuse_new_tokens_with = 1.5, status
    world.run("git", "fetch", check=True)
    assert len(forge.tokens) == 1 and forge.requests_to("repositories")[0].status == status


def test_erase_drops_a_token_unless_it_is_new(world, forge, repo):
    session = world.session()
    first = password(session.sh(GET))
    erase = f"{REQUEST} password={first} | git-credential-stint erase; {GET}"
    assert password(session.sh(erase)) == first

    wait_until(lambda: password(session.sh(f"sleep 0.5; {erase}")) != first, "the token to be old enough")
    assert wait_until(lambda: world.log("revoke"))[0]["reason"] == "rejected"


def test_a_short_ttl_is_kept_by_revoking_and_a_long_run_goes_on(world, forge, repo):
    world.use_forge(forge, ttl="1s")
    session = world.session()
    first = password(session.sh(GET))
    (revoke,) = wait_until(lambda: world.log("revoke"))
    (issue,) = world.log("issue")
    assert revoke["reason"] == "ttl" and forge.tokens[0].revoked_at - forge.tokens[0].minted_at >= 2
    assert seconds(issue["expires_at"]) - seconds(issue["lent_until"]) == 1

    forge.reinstall("acme")
    assert password(session.sh(GET)) != first
    ended = session.end().stderr
    assert "(contents write; 1s, then up to 1s to finish)" in ended and "issued 2 tokens, revoked 2" in ended


def test_time_that_the_broker_slept_through_counts(world, forge, repo):
    world.use_forge(forge, ttl="1s")
    session = world.session()
    first = password(session.sh(GET))
    (broker,) = descendants_named(session.process.pid, "stint-broker")
    os.kill(broker, signal.SIGSTOP)
    session.sh("sleep 1.1")
    os.kill(broker, signal.SIGCONT)
    assert password(session.sh(GET)) != first


def test_tokens_are_revoked_after_stint_is_killed(world, forge, repo):
    session = world.session()
    session.sh(GET, check=True)
    session.process.kill()
    session.end()
    assert forge.tokens[0].revoked and world.log("run.end")[0]["killed"]


def test_a_mint_that_is_under_way_at_exit_is_seen_through_and_revoked(world, forge, repo):
    gate = faults.Gate()
    forge.queue("mint", gate)
    session = world.session()
    session.send(f"{GET} &")
    forge.wait_for(lambda: forge.requests_to("mint"))
    (init,) = descendants_named(session.process.pid, "init")
    session.send("exit")
    wait_until(lambda: not Path(f"/proc/{init}").exists())
    gate.open()
    session.end()
    assert [token.revoked for token in forge.tokens] == [True]


@pytest.mark.parametrize("fault", [faults.status(500), faults.stall()])
def test_a_token_that_cannot_be_revoked_is_reported_until_it_expires(world, forge, repo, fault):
    forge.always("revoke", fault)
    done = world.sh(GET)
    (revoke,) = world.log("revoke")
    warning = (
        f"a token for acme/api from github was not revoked and stays valid until {revoke['valid_until'][:13]}"
    )
    assert revoke["outcome"] == "failed" and "issued 1 token, revoked 0" in done.stderr
    for later in (done, world.run("true", flags=["--quiet"]), world.stint("log")):
        assert warning in later.stderr
    assert not any(
        forge.tokens[0].value.encode() in path.read_bytes()
        for path in world.root.rglob("*")
        if path.is_file()
    )


def test_the_warning_ends_when_the_token_does(world, forge, repo):
    forge.token_lifetime = 8
    forge.always("revoke", faults.status(500))
    assert "was not revoked" in world.sh(GET).stderr
    wait_until(lambda: "was not revoked" not in world.sh("sleep 0.3").stderr, "the warning to end")
    assert list((world.state / "outstanding").iterdir()) == []


def test_a_failed_revocation_is_tried_again(world, forge, repo):
    world.use_forge(forge, ttl="1s")
    forge.queue("revoke", *[faults.status(500)] * 3)
    session = world.session()
    session.sh(GET, check=True)
    wait_until(lambda: world.log("revoke"))
    assert "was not revoked" not in session.end().stderr
    assert [record["outcome"] for record in world.log("revoke")] == ["failed", "revoked"]


def test_the_tokens_of_a_killed_broker_are_reported(world, repo):
    session = world.session()
    session.sh(GET, check=True)
    assert "was not revoked" not in world.run("true").stderr
    os.kill(descendants_named(session.process.pid, "stint-broker")[0], signal.SIGKILL)
    assert "quit=1" in session.sh(GET).stdout
    ended = session.end().stderr
    assert "the broker died" in ended and "was not revoked" in ended


def test_a_fault_while_trying_a_new_token_does_not_count_as_its_acceptance(world, forge, repo):
    forge.refuse_new_tokens_for = 2
    forge.queue("repositories", faults.status(502), faults.disconnect())
    world.run("git", "fetch", check=True)
    assert [token.revoked for token in forge.tokens] == [True]


def test_revoking_waits_out_a_short_rate_limit(world, forge, repo):
    forge.queue("revoke", faults.secondary_rate_limit(1, 429))
    assert "issued 1 token, revoked 1" in world.sh(GET).stderr
    first, second = forge.requests_to("revoke")
    assert second.arrived_at - first.arrived_at >= 1


def test_the_longest_ttl_is_announced_as_it_is_kept(world, forge, repo):
    world.use_forge(forge, ttl="1h")
    assert "55m, then up to 5m to finish" in world.sh(GET).stderr
    (issue,) = world.log("issue")
    assert seconds(issue["lent_until"]) - seconds(issue["time"]) == pytest.approx(55 * 60, abs=30)


def test_a_grant_may_name_each_permission_that_github_describes(world, forge):
    schemas = json.loads(tool("github-openapi.json").read_text())["components"]["schemas"]
    levels = {name: each["enum"][-1] for name, each in schemas["app-permissions"]["properties"].items()}
    world.use_forge(forge, permissions=levels)
    world.checkout(forge)
    forge.installation("acme").permissions |= levels
    world.run("git", "fetch", check=True)
    assert len(levels) > 50 and forge.tokens[-1].permissions == levels
