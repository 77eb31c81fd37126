"""An incident's first questions: whose token, what happened, under which policy, and what to allow."""

import base64
import hashlib
import json
import os
import socket
import time

import pytest
import yaml

from harness import BIN
from harness.chain import append, folder
from harness.commands import COMMIT, credential_for


def borrow(world):
    return world.sh(credential_for(), check=True).stdout.split("password=")[1].split()[0]


def trace(world, text):
    return json.loads(world.stint("log", "--token", "--json", input=text, check=True).stdout)


def selected(world, *words):
    return [json.loads(line) for line in world.stint("log", "--json", *words, check=True).stdout.splitlines()]


def shown(world, *words):
    """Without their times and runs."""
    return [" ".join(line.split()[2:]) for line in world.stint("log", *words, check=True).stdout.splitlines()]


def test_a_token_or_its_hash_names_the_run_the_person_and_the_rule(world, repo):
    borrow(world)
    token = borrow(world)
    start, issue = world.log("run.start")[1], world.log("issue")[1]
    person = f"{start['user']}@{socket.gethostname()}"
    digest = hashlib.sha256(token.encode()).digest()
    for text in (
        token,
        f"GH_TOKEN={token}\r\n",
        f"https://x-access-token:{token}@forge.test/acme/api",
        digest.hex(),
        digest.hex().upper() + "\n",
        f'"hashed_token": "{base64.b64encode(digest).decode()}",',
        base64.urlsafe_b64encode(digest).decode().rstrip("="),
    ):
        (loan,) = trace(world, text)
        assert (loan["run"], loan["person"], loan["rule"]) == (start["run"], person, issue["rule"])
    done = world.stint("log", "--token", input=token, check=True)
    assert done.stdout.startswith(f"run      {start['run']}\nperson   {person}\nrule     {issue['rule']}\n")
    assert "now      revoked at " in done.stdout and token not in done.stdout + done.stderr


def test_an_aws_key_id_or_session_token_names_its_run(world, clouds, lending):
    lending.aws()
    world.run("stint-credential", "aws", check=True)
    (session,) = clouds.aws.sessions
    for text in (session.key.id, session.key.token):
        assert [loan["run"] for loan in trace(world, text)] == [world.log("run.start")[0]["run"]]
    assert "not revoked; its issuer ends it at" in world.stint("log", "--token", input=session.key.id).stdout


def test_a_services_exported_log_names_its_caller(world, forge, service):
    forge.add_repo("acme/api")
    service.start()
    service.exchange(service.issuer.token())
    service.stop()
    (issue,) = service.log("issue")
    export = service.world.log_file
    done = world.stint("log", "--token", "--file", export, input=forge.tokens[0].value, check=True)
    assert f"person   {issue['requester']['subject']}\nrule     {issue['rule']}\n" in done.stdout
    assert " issue " in world.stint("log", "--file", "-", "--event", "issue", input=export.read_text()).stdout


def test_a_token_that_is_pasted_on_a_terminal_is_not_shown(world):
    append(world, {"event": "issue", "token_sha256": hashlib.sha256(b"dummy-token").hexdigest()})
    keyboard, terminal = os.openpty()
    process = world.spawn(BIN / "stint", "log", "--token", stdin=terminal)
    assert "paste the token" in process.stderr.readline()
    os.write(keyboard, b"dummy-token\n")
    assert world.finish(process).returncode == 0
    os.write(keyboard, b"echoed")
    assert b"echoed".startswith(os.read(keyboard, 100))
    os.close(keyboard)
    os.close(terminal)


@pytest.mark.parametrize(
    "words, text, status, said",
    [
        ([], "dummy-unknown", 1, "no loan of that"),
        ([], " \n", 1, "stdin is empty"),
        ([], "dummy" * 300000, 1, "up to 1024 KiB"),
        (["dummy-token"], "", 2, "reads from stdin"),
        (["--run", "f"], "", 2, "takes only --json"),
    ],
    ids=range(5),
)
def test_token_refuses_what_it_cannot_trace_without_repeating_it(world, words, text, status, said):
    append(world, {"event": "note"})
    done = world.stint("log", "--token", *words, input=text)
    assert done.returncode == status and said in done.stderr and "dummy" not in done.stdout + done.stderr


def test_filters_by_commit_repository_and_event(world, forge):
    world.use_forge(forge, deliver=None)
    world.checkout(forge)
    world.sh(f"{COMMIT} && git push -q origin HEAD:work", check=True)
    world.run("true", flags=["--repo", "acme/web"], check=True)
    api, web = (record["run"] for record in world.log("run.start"))
    commit = world.git("rev-parse", "HEAD")

    assert selected(world, "--commit", commit[:7].upper(), "--event", "push") == world.log("push") != []
    assert {record["run"] for record in selected(world, "--commit", commit)} == {api}
    assert world.stint("log", "--commit", world.log("push")[0]["prev"]).returncode == 1
    assert selected(world, "--repo", "ACME/api") == [each for each in world.log() if each["run"] == api]
    assert {record["run"] for record in selected(world, "--repo", "forge.test/acme/web")} == {web}
    assert selected(world, "--repo", "acme/web", "--event", "exec") == world.log("exec")[-1:]
    assert selected(world, "--repo", "other.test/acme/api", "--event", "run.*,push") == []
    events = [record["event"] for record in selected(world, "--event", "run.*,push", "--event", "nothing")]
    assert events == ["run.start", "push", "run.end", "run.start", "run.end"]
    assert shown(world, "--event", "push") == [
        f"push acme/api refs/heads/work create old={'0' * 12} new={commit[:12]} rule=push.branch"
    ]


@pytest.mark.parametrize(
    "words, numbers",
    [
        (["--since", "2020-03-02"], [2, 3, 4, 5]),
        (["--until", "2020-03-02"], [1, 2, 3]),
        (["--since", "2020-03-02T12:00:00+02:00", "--until", "2020-03-02T23:59:59Z"], [3]),
        (["--since", "2h"], [5]),
        (["--since", "1d", "--until", "2h"], [4]),
    ],
)
def test_filters_by_time(world, words, numbers):
    earlier = time.strftime("%FT%TZ", time.gmtime(time.time() - 3 * 3600))
    times = ["2020-03-01T23:59:59Z", "2020-03-02T00:00:00Z", "2020-03-02T23:59:59Z", earlier]
    append(world, *({"event": "note", "time": when} for when in times), {"event": "note"})
    assert [record["seq"] for record in selected(world, *words)] == numbers


@pytest.mark.parametrize(
    "words", [["--since", "2020"], ["--until", "soon"], ["--commit", "abc"], ["--repo", "api"]]
)
def test_a_bad_filter_is_misuse(world, words):
    done = world.stint("log", *words)
    assert done.returncode == 2 and f"{words[0]} is not valid; write" in done.stderr


def test_a_mistyped_event_does_not_pass_for_a_clean_log(world):
    append(world, {"event": "approval"})
    assert "no record passes" in world.stint("log", "--event", "approvals", check=True).stderr
    assert "no record passes" not in world.stint("log", "--event", "approval", check=True).stderr


def test_a_flood_of_programs_is_folded_and_a_flagged_file_never_is(world):
    append(
        world,
        *({"event": "exec", "argv": ["cc", f"{number}.c", "a b"], "cwd": "/src"} for number in range(500)),
        *({"event": "change", "action": "added", "path": f"{number}.o"} for number in range(12)),
        {"event": "change", "action": "added", "path": "Makefile", "runs_outside": "build script"},
        {"event": "deny", "what": "connect", "target": "a rule=forged\x1b[2J", "rule": "network.allow"},
        {"event": "run.end", "status": 0},
    )
    lines = shown(world)
    assert lines[0] == 'exec cc 0.c "a b" cwd=/src' and lines[10] == "change added 0.o"
    assert lines[20:] == [
        'change added Makefile runs_outside="build script"',
        r'deny connect "a rule=forged\u001B[2J" rule=network.allow',
        "exec and 490 more; --all shows them",
        "change and 2 more; --all shows them",
        "run.end status=0",
    ]
    assert len(shown(world, "--all")) == len(selected(world)) == 515
    assert len(shown(world, "--event", "exec")) == 500


def test_each_runs_policy_is_shown_later_and_stored_once(world, repo):
    world.run("true", check=True)
    world.run("true", check=True)
    assert len(list(folder(world).glob("policies/*.json"))) == 1
    world.stint("allow", "added.test", check=True)
    world.policy(owner="the platform team")
    world.run("true", flags=["--allow", "flagged.test"], check=True)
    first, _, last = world.log("run.start")

    before = world.stint("log", "policy", first["run"][:10], check=True).stdout
    after = json.loads(world.stint("log", "policy", check=True).stdout)
    assert json.loads(before)["policy"]["grants"][0]["permissions"] == {"contents": "write"}
    assert "added.test" not in before and "platform" not in before
    assert after["policy"]["owner"] == "the platform team"
    assert {"added.test", "flagged.test"} < {host["pattern"] for host in after["hosts"]}

    stored = folder(world) / "policies" / f"{last['policy_sha256']}.json"
    stored.write_text(stored.read_text().replace("flagged.test", "another.test"))
    assert "was changed" in world.stint("log", "policy").stderr
    assert "no such run" in world.stint("log", "policy", "none").stderr


def test_a_stored_policy_holds_no_secret(world):
    static = {"type": "static", "host": "model.test", "header": "x-key", "secret": "command:printf dummy-1"}
    world.policy(
        owner="ghp_" + "dummy2A1" * 5,
        providers={"model": static},
        approve={"command": "/bin/false dummy-7"},
        sandbox={"set_env": {"DATABASE_PASSWORD": "dummy-3"}},
        network={"proxy": "me:dummy-4@proxy.test:3128"},
        audit={
            "forward": [
                {"type": "https", "url": "https://collector.test/dummy-5", "token": "command:absent dummy-6"}
            ]
        },
    )
    # With its token's command missing, nothing is sent to the collector.
    assert "neither signed nor forwarded" in world.run("true", check=True).stderr
    text = world.stint("log", "policy", check=True).stdout
    assert "DATABASE_PASSWORD" in text and "command:printf" in text and "proxy.test:3128" in text
    assert "dummy" not in text + "".join(file.read_text() for file in folder(world).glob("policies/*"))


def test_every_allow_and_trust_is_on_record(world):
    world.write(world.workspace / ".stint.yaml", "version: 1\n")
    for words in (["allow", "a.test"], ["allow", "--remove", "a.test"], ["trust"], ["trust", "--remove"]):
        world.stint(*words, check=True)
    assert [line.split()[:3] for line in shown(world)] == [
        ["allow", "add", "a.test"],
        ["allow", "remove", "a.test"],
        ["trust", "add", str(world.workspace)],
        ["trust", "remove", str(world.workspace)],
    ]
    assert all("uid" in record for record in world.log())


def test_a_revoke_is_on_record_even_with_no_token_out(world):
    session = world.session()
    world.stint("revoke", "--all", check=True)
    session.end()
    (line,) = shown(world, "--event", "revoke")
    assert line.startswith("revoke run ") and f"uid={os.getuid()}" in line


def suggestion(world, *words):
    return world.stint("log", "--suggest", *words, check=True).stdout


def adopt(world, text):
    """The suggested lines as they are, with the providers that their grants name."""
    old = json.loads(world.policy_file.read_text())
    network = "".join(f"  {key}: {json.dumps(value)}\n" for key, value in old["network"].items())
    world.policy_file.write_text(f"{text}providers: {json.dumps(old['providers'])}\nnetwork:\n{network}")


def test_suggested_hosts_load_and_allow_what_was_refused(world):
    world.sh("curl -s https://docs.test; curl -s https://db.test:5432; getent hosts named.test; true")
    text = suggestion(world)
    assert {"docs.test", "db.test:5432", "named.test"} == set(yaml.safe_load(text)["network"]["allow"])
    assert world.stint("explain", "docs.test").stdout != (
        world.stint(
            "explain", "docs.test", "--config", world.write("suggested.yaml", text), check=True
        ).stdout
    )
    world.write(world.policy_file, text)
    assert yaml.safe_load(suggestion(world)) == {"version": 1}


def test_a_suggested_grant_loads_and_lets_the_push_through(world, forge):
    world.use_forge(forge, deliver=None, push=["refs/heads/agent/*"], otherwise="deny")
    made = world.checkout(forge)
    forge.add_repo("acme/lib")
    work = f"{COMMIT}; {credential_for('acme/lib')} | grep -q password && git push -q origin HEAD:topic"
    world.sh(f"{work}; git push -q origin HEAD:topic; git push -q origin :main")
    assert made.ref("topic") is None
    text = suggestion(world)
    (grant,) = yaml.safe_load(text)["grants"]
    assert (grant["push"], grant["also_read"]) == (["refs/heads/agent/*", "refs/heads/topic"], ["acme/lib"])
    assert '#   "push.listed"  # 1 refusal' in text
    adopt(world, text)
    world.sh(work, check=True)
    assert made.ref("topic")


@pytest.mark.parametrize(
    "grant, key, value",
    [
        ({"repos": ["other/*"]}, "repos", ["acme/api"]),
        ({"permissions": None}, "permissions", {"contents": "write"}),
    ],
)
def test_a_missing_grant_or_permission_is_suggested(world, forge, grant, key, value):
    world.use_forge(forge, deliver=None, **grant)
    world.checkout(forge)
    world.sh(f"{credential_for()}; {COMMIT}; git push -q origin HEAD:topic")
    text = suggestion(world)
    assert yaml.safe_load(text)["grants"][0][key] == value
    adopt(world, text)
    assert "password=" in world.sh(credential_for()).stdout


def test_text_from_the_sandbox_adds_no_line_and_no_pattern(world, forge):
    world.use_forge(forge, deliver=None, push=["refs/heads/agent/*"])
    texts = [
        "*.com",
        "*",
        "a.test\n  allow_any: true",
        'a"]',
        "a\u2028sandbox: {nested: true}",
        "\x1b[2J",
        "a b",
    ]
    push = {
        "what": "push",
        "forge": "forge.test",
        "repo": "acme/api",
        "rule": "push.listed",
        "change": "create",
    }
    append(world, {"event": "run.start", "repos": ["forge.test/acme/api"]})
    for text in texts:
        refusals = [
            {"what": "connect", "target": text, "allowable": True, "rule": text},
            {"what": "credential", "forge": "forge.test", "repo": f"acme/{text}"},
            {**push, "ref": f"refs/heads/{text}"},
        ]
        append(world, *({"event": "deny", **refusal} for refusal in refusals))
    text = suggestion(world)
    assert yaml.safe_load(text) == {"version": 1} and text.isascii() and "\x1b" not in text
    world.stint("log", "--config", world.write("suggested.yaml", text), check=True)
    append(world, {"event": "deny", **push, "ref": "refs/heads/plain"})
    assert "refs/heads/plain" in suggestion(world)
