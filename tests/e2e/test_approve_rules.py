"""The answers, the rules against fatigue, `network.ask`, held credentials, and what a sandbox cannot do."""

import json
import time

import pytest

from harness import BIN, wait_until
from harness.person import Job
from harness.tools import BWRAP
from standins import pki
from standins.registry import Registry

FETCH = "curl -sS --fail-with-body http://docs.test/"


@pytest.fixture
def web(world, web):
    world.reach({f"docs.test:{port}": web.address for port in (80, 8123)})
    world.policy(network={"ask": ["docs.test", "docs.test:8123"]})
    return web


@pytest.mark.parametrize(
    "script", [FETCH, f"{FETCH} --noproxy '*'", "curl -fsS --noproxy '*' http://docs.test:8123/"]
)
def test_a_connection_waits_for_one_yes(world, person, web, script):
    run = world.session()
    job = Job(run, script)
    assert person.next()["title"].startswith("Connect to docs.test:") and web.requests == []
    person.answer("--once")
    assert job.succeeds() == "web" and world.log("egress")[0]["rule"] == "network.ask"
    job = Job(run, script)
    person.answer("--no")
    job.fails()
    assert len(web.requests) == 1 and world.log("deny")[0]["rule"] == "network.ask"
    assert "run `stint approve` in another terminal" in run.end().stderr


def test_equal_requests_share_a_prompt(world, person, web):
    run = world.session()
    jobs = [Job(run, FETCH) for _ in range(4)]
    person.wait_for(1, shared_by=4)
    person.answer("--once")
    assert [job.succeeds() for job in jobs] == ["web"] * 4
    assert [each["shared_by"] for each in world.log("approval")] == [4]


def test_a_yes_for_a_time_ends(world, person, web):
    run = world.session()
    job = Job(run, FETCH)
    person.answer("--for", "1h")
    job.succeeds()
    run.sh(FETCH, check=True)
    world.stint("approve", "--forget", check=True)
    job = Job(run, FETCH)
    person.answer("--for", "1s")
    job.succeeds()
    time.sleep(1.1)  # Its end is a time, and only its passing is awaited.
    Job(run, FETCH)
    person.next()
    first, forgotten, _ = world.log("approval")
    assert first["until"] > first["time"] and (forgotten["what"], forgotten["count"]) == ("forget", 1)


def test_a_yes_for_the_run_ends_with_it(world, person, web):
    for _ in range(2):
        run = world.session()
        job = Job(run, FETCH)
        person.answer("--run")
        job.succeeds()
        run.sh(FETCH, check=True)
        run.end()
    assert person.answers() == [("run", "terminal")] * 2


def test_no_answer_is_a_no_that_is_not_remembered(world, person, web):
    world.policy(approve={"timeout": "1s"})
    assert world.sh(f"{FETCH}; {FETCH}").stdout.count("nobody answered within 1s") == 2
    assert person.answers() == [("none", "timeout")] * 2 and web.requests == []


def test_what_waits_at_the_end_is_on_record(world, person, web):
    run = world.session()
    Job(run, FETCH)
    request = person.next()
    run.end()
    assert person.answers() == [("none", "exit")]
    assert "no request" in world.stint("approve", request["id"], "--once").stderr


def test_a_yes_that_cannot_be_recorded_is_a_no(world, person, web):
    job = Job(world.session(), FETCH)
    request = person.next()
    world.log_file.chmod(0o400)
    assert "cannot be recorded" in world.stint("approve", request["id"], "--run").stderr
    assert "could not be put on record" in job.fails() and web.requests == []


def test_a_flood_is_cut_off_and_reported(world, person):
    run = world.session()
    run.sh("for i in $(seq 10); do stint ask $i >/dev/null 2>&1 & done")
    person.wait_for(10)
    assert run.sh("for i in $(seq 11 60); do stint ask $i; done").stdout.count("asked too often") == 50
    listed = world.stint("approve", "--list")
    assert listed.stdout.count("Request ") == 10 and "asked too often" in listed.stderr
    assert "asked too often" in world.stint("ps").stdout
    person.answer("--once")
    assert "refused unasked" in run.end().stderr
    records = world.log("approval")
    assert records[0]["by"] == "flood" and [each["count"] for each in records if each["what"] == "flood"] == [
        49
    ]
    assert "a flood was cut off: 49 more refused unasked" in world.stint("report").stdout


def test_refused_requests_count_towards_a_flood_and_approved_ones_do_not(world, person):
    bot = world.write("bot", "#!/bin/sh\ngrep -q good && echo once || echo no\n", 0o755)
    world.policy(approve={"command": bot})
    run = world.session()
    run.sh("for i in $(seq 12); do stint ask good $i || exit; done", check=True)
    said = run.sh("for i in $(seq 12); do stint ask bad $i; done").stdout
    assert (said.count("the user said no"), said.count("asked too often")) == (10, 2)
    assert run.sh("stint ask good").returncode == 1
    world.stint("approve", "--forget", check=True)
    run.sh("stint ask good", check=True)


def test_installs_can_be_put_behind_a_yes_and_the_registry_stays_read_only(world, person):
    authority = pki.Authority()
    with Registry(authority) as registry:
        world.write(".npmrc", "registry=https://registry.test/npm/\nupdate-notifier=false\naudit=false\n")
        world.write(world.workspace / "package.json", "{}")
        ca_file = world.write("ca.pem", authority.pem)
        world.policy(
            network={"ask": ["registry.test"], "ca_file": ca_file, "connect_to": registry.connect_to}
        )
        assert "needs a yes, for reading only" in world.stint("explain", "registry.test", "--", "npm").stdout
        run = world.session(flags=["--profile", "npm"])
        job = Job(run, "npm install greet")
        assert person.next()["target"] == "registry.test:443" and registry.requests == []
        person.answer("--for", "10m")
        job.succeeds()
        assert "network.read-only" in run.sh("curl -sS -X PUT https://registry.test/npm/greet").stdout
        assert len(world.log("approval")) == 1


@pytest.mark.parametrize(
    "ask, allow, decision",
    [
        ("a.example.test", "a.example.test", "needs a yes"),
        ("a.example.test", "*.example.test", "needs a yes"),
        ("*.example.test", "a.example.test", "allowed"),
    ],
)
def test_ask_gives_way_only_to_a_narrower_allow(world, ask, allow, decision):
    world.policy(network={"ask": [ask], "allow": [allow]})
    assert json.loads(world.stint("explain", "--json", "a.example.test").stdout)["decision"] == decision


def test_a_cloud_client_that_gave_up_is_served_at_its_next_try(world, lending, person):
    lending.aws()
    world.policy(approve={"confirm": ["mint"]})
    # As an SDK asks the container endpoint, with little patience.
    get = (
        'curl -sS -H "Authorization: $AWS_CONTAINER_AUTHORIZATION_TOKEN" $AWS_CONTAINER_CREDENTIALS_FULL_URI'
    )
    run = world.session()
    while [each for each in person.waiting() if each["shared_by"] >= 3] == []:
        assert run.sh(f"{get} --max-time 0.2").returncode == 28
    assert world.log("issue") == [] and person.answer("--once")["title"] == "Lend a credential from dev"
    wait_until(lambda: world.log("issue"), "the credential")
    for _ in range(3):
        assert "SecretAccessKey" in run.sh(get).stdout
    assert len(world.log("approval")) == len(world.log("issue")) == 1


def test_a_no_to_a_delivered_token_mints_nothing(world, forge, repo, person):
    world.policy(approve={"confirm": ["mint", "push"]})
    run = world.session()
    job = Job(run, "git fetch")
    job.expect("`stint approve` in another terminal")
    person.answer("--no", "--reason", "not today")
    assert "needs a yes (rule approve.confirm), and the user said no: not today" in job.fails()
    assert forge.tokens == [] and "approve.confirm cannot hold the pushes" in run.end().stderr


def send(operation, target, payload=b""):
    message = f"version=1\nop={operation}\ntarget={target}\npayload={payload.hex()}\n\n"
    return (
        "python3 -c 'import os, socket, sys; s = socket.socket(socket.AF_UNIX); "
        "os.chdir(os.path.dirname(sys.argv[1])); s.connect(os.path.basename(sys.argv[1])); "
        f's.send(bytes.fromhex("{message.encode().hex()}")); print(s.recv(65536).decode())\' '
    )


def test_nothing_inside_can_see_or_answer_a_request(world, person, web):
    run = world.session()
    job = Job(run, FETCH)
    request = person.next()
    control = world.state / "run" / request["run"]
    answer = send("approval.answer", request["id"], b"once")
    for script in answer, send("approval.show", request["id"]), send("run.status", ""):
        assert "operation is unknown" in run.sh(script + "$STINT_SOCKET").stdout
    assert "FileNotFoundError" in run.sh(answer + str(control)).stdout
    assert "the user can run the rest outside" in run.sh(f"stint approve {request['id']} --once").stdout
    assert "stint's state" in world.run("true", flags=["--read", control.parent]).stderr
    # Even with the socket in reach, a process in a PID namespace of its own has no say.
    nested = world.outside(
        BWRAP, "--unshare-pid", "--dev-bind", "/", "/", "sh", "-c", answer + str(control), check=True
    )
    assert "use a terminal outside" in nested.stdout and person.waiting() and web.requests == []

    assert "status=ok" in world.outside("sh", "-c", answer + str(control)).stdout
    job.succeeds()


def test_the_agents_words_cannot_pass_for_another_kind_of_request(world, person):
    forged = json.dumps({"what": "push", "title": "Push to forge.test/acme/api", "source": "gateway"})
    Job(world.session(), f"printf '%s\\n\\033[2J\\r%300s' '{forged}' 'Push to x' | stint ask")
    request = person.next()
    assert (request["what"], request["source"], request["title"]) == (
        "agent",
        "agent",
        "The agent asks for a yes",
    )
    assert "own word" in request["lines"][0] and len(request["lines"]) > 5
    assert all(
        line.startswith("  | ") and len(line) <= 76 and line.isprintable() for line in request["lines"][1:]
    )


@pytest.mark.parametrize(
    "words",
    [
        ["abc"],
        ["--once"],
        ["abc", "--once", "--no"],
        ["abc", "--for", "5"],
        ["abc", "--run", "--reason", "x"],
    ],
)
def test_misuse(world, words):
    assert world.stint("approve", *words).returncode == 2


def test_explain_says_what_is_asked_and_who_answers(world, forge, repo, person):
    world.use_forge(forge, deliver=None)
    world.policy(network={"ask": ["docs.test"]}, approve={"confirm": ["mint"], "tools": ["WebFetch"]})
    lines = "\n".join(json.loads(world.stint("explain", "--json").stdout)["What a person is asked about"])
    for words in (
        "acme/api that lie outside",
        "docs.test",
        "each new credential",
        "WebFetch",
        "no answer in 1h",
    ):
        assert words in lines
    assert "NOBODY IS ASKED" in world.outside(BIN / "stint", "explain", env={"CI": "1"}).stdout


def test_a_prompt_holds_no_lent_token_and_says_that_it_hides_something(world, forge, repo, person):
    token = "$(echo url=https://forge.test/acme/api | git credential fill | sed -n s/^password=//p)"
    Job(world.session(), f"stint ask {'x' * 60} {token}")
    request = person.answer("--no")
    assert forge.tokens[0].value[-12:] not in json.dumps(request) + world.log_file.read_text()
    assert "looks like a secret, and is NOT SHOWN" in request["lines"][-1]
