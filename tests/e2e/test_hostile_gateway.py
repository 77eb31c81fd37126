"""The broker distrusts the gateway. Here the test is the gateway, and asks what a real one never would."""

import fcntl
import hashlib
import json
import os

import pytest
from cryptography import x509

from harness import wait_until
from harness.mock_gateway import MockedRun, copy_installation
from harness.processes import is_running

MODEL_KEY = "dummy-model-key-4e1b"
FORGE, MODEL, IDENTITY, FORGE_READER = range(4)


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    return copy_installation(tmp_path_factory.mktemp("mocked") / "programs")


@pytest.fixture
def start(world, forge, installation):
    """The run has a loan of each kind. The policy also has a secret and a repository that are not its."""
    world.use_forge(forge, deliver=None)
    world.checkout(forge)
    forge.add_repo("acme/payroll")
    static = {"type": "static", "header": "x-api-key"}
    world.env |= {"MODEL_KEY": MODEL_KEY, "PAYROLL_KEY": "dummy-payroll-key"}
    world.policy(
        providers={
            "model": {**static, "host": "model.test", "secret": "env:MODEL_KEY"},
            "payroll": {**static, "host": "payroll.test", "secret": "env:PAYROLL_KEY"},
            "identity": {"type": "oidc", "issuer": "https://id.test", "key": f"file:{world.key_file}"},
        },
        grants=[
            *json.loads(world.policy_file.read_text())["grants"],
            {"provider": "model", "repos": ["acme/api"]},
            {"provider": "payroll", "repos": ["acme/payroll"]},
            {"provider": "identity", "repos": ["acme/api"], "audience": "vault"},
        ],
        network={"allow": ["docs.test", "127.0.0.1:9"]},
    )
    return lambda **options: MockedRun(world, installation, **options)


def refused(reply):
    return sorted(reply) == ["error", "id"]


def test_a_gateway_starts_with_no_secret_variable_or_file(world, forge, start):
    run = start()
    facts, settings = run.gateway.facts, run.gateway.settings
    assert facts["environment"] == ""
    assert [
        file for file in facts["files"] if not file.startswith(("/proc/", "/dev/null", "/memfd:set"))
    ] == []
    assert [loan["provider"] for loan in json.loads(settings)["loans"]] == ["github", "model"]
    assert not any(text in settings for text in (MODEL_KEY, "payroll", "PRIVATE KEY"))
    assert run.gateway.ask("borrow", loan=MODEL)["secret"] == MODEL_KEY
    run.end()


def test_a_gateway_borrows_only_its_runs_loans_as_they_are_granted(world, forge, start):
    run = start()
    for loan in (IDENTITY, FORGE_READER, FORGE_READER + 1, -1, 2**32, 2**63 - 1):
        assert refused(run.gateway.ask("borrow", loan=loan, provider="payroll")), loan
    assert forge.tokens == [] and world.log("issue") == []

    wider = {"repo": "acme/payroll", "permissions": {"administration": "write"}, "ttl": 3600}
    secret = run.gateway.ask("borrow", loan=FORGE, write=True, **wider)["secret"]
    (token,) = forge.tokens
    assert (token.value, list(token.repositories)) == (secret, ["acme/api"])
    assert token.permissions == {"contents": "write", "metadata": "read"}
    run.end()


def test_a_gateway_gets_no_secret_that_is_not_on_record(world, forge, start):
    run = start()
    world.log_file.chmod(0o400)
    for loan in (FORGE, MODEL):
        assert "cannot write the log" in run.gateway.ask("borrow", loan=loan)["error"]
    world.log_file.chmod(0o600)
    for loan in (FORGE, MODEL):
        secret = run.gateway.ask("borrow", loan=loan)["secret"]
        assert world.log("issue")[-1]["token_sha256"] == hashlib.sha256(secret.encode()).hexdigest()
    run.end()


def test_a_gateway_gets_leaves_for_judged_hosts_and_never_the_cas_key(world, start):
    run = start()
    for target in ("docs.test:443", "payroll.test:443", "a.forge.test:443", "*.test:443", "forge.test:8443"):
        assert refused(run.gateway.ask("certify", target=target)), target

    leaf = run.gateway.ask("certify", target="forge.test:443")
    extension = x509.load_pem_x509_certificate(
        leaf["certificate"].encode()
    ).extensions.get_extension_for_class
    assert not extension(x509.BasicConstraints).value.ca
    assert [name.value for name in extension(x509.SubjectAlternativeName).value] == ["forge.test"]
    (authority,) = (world.state / "authority").glob("*.pem")
    assert "PRIVATE KEY" in leaf["key"] and leaf["key"] not in authority.read_text()
    run.end()


def test_a_gateway_has_only_the_policys_hosts_resolved(start):
    run = start()
    assert refused(run.gateway.ask("resolve", host="127.0.0.2", port=9))
    assert run.gateway.ask("resolve", host="127.0.0.1", port=9)["addresses"] == ["127.0.0.1"]
    run.end()


def test_a_gateway_forges_no_loan_answer_or_stamp_in_the_log(world, start):
    run = start()
    before = world.log()
    for event in ("issue", "revoke", "approval", "allow", "sign", "exec", "run.end", "log.checkpoint", None):
        assert refused(run.gateway.ask("record", event=event, fields={}))
        assert refused(run.gateway.ask("record_writes", event=event, records=[{}]))
    assert world.log() == before

    stamps = {"v": 9, "seq": 1, "time": "2000-01-01T00:00:00Z", "prev": "0", "run": "other", "event": "issue"}
    fields = {**stamps, "target": "\x1b[2J\n{}", "allowable": True}
    run.gateway.ask("record", event="deny", fields=fields)
    run.gateway.ask("record_writes", event="push", records=[fields])
    written = [record for record in world.log() if record not in before]
    assert [(record["event"], record["run"]) for record in written] == [
        (event, before[0]["run"]) for event in ("deny", "push")
    ]
    assert not any(record[key] == stamps[key] for record in written for key in stamps)
    shown = run.end().stderr + "".join(
        world.stint(command, check=True).stdout for command in ("log", "report")
    )
    assert "[2J" in shown and "\x1b" not in shown
    world.stint("log", "verify", check=True)


def test_a_gateway_cannot_answer_for_the_person(world, forge, person, start):
    world.policy(approve={"confirm": ["mint"]})
    run = start()
    assert run.gateway.ask("borrow", loan=FORGE, write=True, approval="1", id=7) == {"id": 7, "waiting": True}
    request = person.next()
    for op in ("approval.answer", "approval.forget", "answer", "allow", "hosts.reload"):
        assert refused(run.gateway.ask(op, target=request["id"], payload=b"once".hex(), answer="once"))
    assert person.waiting() and forge.tokens == []

    person.answer("--once")
    assert run.gateway.next()["secret"] == forge.tokens[0].value
    run.end()


def test_a_gateway_cannot_read_the_keyboard(start):
    master, terminal = os.openpty()
    assert fcntl.fcntl(terminal, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR
    run = start(stderr=terminal)
    assert os.ttyname(terminal) in run.gateway.facts["files"] and run.gateway.stderr_flags == os.O_WRONLY
    run.end()
    os.close(master)
    os.close(terminal)


def test_a_gateway_that_ignores_the_kill_switch_is_killed_and_the_next_gets_nothing(world, forge, start):
    run = start()
    run.gateway.ask("borrow", loan=FORGE, write=True)
    world.stint("revoke", "--all", check=True)
    wait_until(lambda: not is_running(run.gateway.facts["pid"]), "the gateway to be killed")
    assert forge.tokens[0].revoked

    run.await_next_gateway()
    assert all(refused(run.gateway.ask("borrow", loan=loan)) for loan in (FORGE, MODEL))
    run.end()


def test_a_gateway_that_outstays_the_run_does_not_hold_up_revocation(forge, start):
    run = start()
    run.gateway.ask("borrow", loan=FORGE, write=True)
    run.session.process.kill()
    wait_until(lambda: forge.tokens[0].revoked, "the revocation")
    run.gateway.stream.close()
    run.server.close()
    run.session.end()


def test_a_gateways_nonsense_costs_only_that_gateway(world, forge, start):
    operations = "resolve record record_writes certify borrow rejected owned pushed ask withdraw".split()
    keys = "host port fields records target secret refs updates asked call query body action".split()
    values = [None, -1, 1e300, "", "\x1b" * 1000, [], [None, 1, [], {"ref": 1, "subjects": [1]}], {"a": {}}]
    run = start()
    for write in (True, False):
        run.gateway.ask("borrow", loan=FORGE, write=write)
    for op in operations:
        for value in values:
            for what in ("push", "api", "connect", value):
                known = {"op": op, "what": what, "event": what, "loan": FORGE, "outside": True}
                run.gateway.send(json.dumps({**dict.fromkeys(keys, value), **known}))
        run.gateway.send(json.dumps({"id": "last"}))
        while run.gateway.next()["id"] != "last":
            pass

    run.gateway.send("[not a message")
    assert run.gateway.next() is None
    run.await_next_gateway()
    assert run.gateway.ask("borrow", loan=FORGE, write=True)["secret"] == forge.tokens[0].value
    assert "issued 2 tokens, revoked 2" in run.end().stderr
