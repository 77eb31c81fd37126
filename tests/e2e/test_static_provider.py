"""`type: static`: a long-lived secret that the gateway adds, and that never enters the sandbox."""

import hashlib
import json

import pytest

from harness.clients import use_personal_token
from standins import pki
from standins.issuer import given
from standins.services import Model, Registry

KEY = "dummy-model-key-0123456789"
MODEL = {"type": "static", "secret": "env:MODEL_KEY", "host": "model.test", "header": "x-api-key",
         "env": "MODEL_KEY"}
NPM = "npm --registry https://registry.test --no-update-notifier --no-fund --fetch-retries 0"
PUBLISH = f"{NPM} publish --//registry.test/:_authToken=dummy-token-of-a-stranger"


@pytest.fixture
def authority(world):
    made = pki.Authority()
    world.policy(network={"ca_file": world.write("ca.pem", made.pem)})
    return made


def lend(world, **providers):
    world.policy(providers=providers, grants=[{"provider": name, "repos": ["*/*"]} for name in providers])


@pytest.fixture
def model(world, authority):
    with Model(authority.server_context("model.test")) as server:
        world.env["MODEL_KEY"] = KEY
        world.policy(network={"connect_to": {"model.test:443": server.address,
                                             "model.test:80": server.address}})
        lend(world, model=MODEL)
        yield server


def test_the_secret_is_added_outside_and_logged_once_in_a_folder_that_is_no_repository(world, model):
    done = world.sh('echo $MODEL_KEY; curl -sS -d {} -H "x-api-key: $MODEL_KEY" -H "anthropic-version: 1" '
                    "https://model.test/v1/messages; curl -sS https://model.test/; cat /proc/self/environ",
                    check=True)
    assert done.stdout.startswith("stint-stand-in-") and done.stdout.count("*" * len(KEY)) == 2
    assert KEY not in done.stdout + done.stderr + world.log_file.read_text()
    assert [each.headers["x-api-key"] for each in model.requests] == [KEY, KEY]
    assert model.requests[0].headers["anthropic-version"] == "1"

    (issue,) = world.log("issue")
    assert issue["token_sha256"] == hashlib.sha256(KEY.encode()).hexdigest()
    assert (issue["provider"], issue["static"], issue["expires_at"]) == ("model", True, None)
    assert [each["method"] for each in world.log("api")] == ["POST", "GET"] and world.log("revoke") == []
    first, last = done.stderr.splitlines()
    assert first.endswith("can borrow model for model.test (its secret stays outside)")
    assert last.startswith("stint: issued 0 tokens, revoked 0, refused 0; run")


def test_a_strangers_key_goes_nowhere(world, model):
    lend(world, model=MODEL | {"headers": ["X-Team"]})
    done = world.sh("curl -sS -H 'x-api-key: theirs' -H 'Authorization: Bearer theirs' -H 'X-Other: theirs' "
                    "-b theirs=1 "
                    "-H 'x-team: blue' https://model.test/; curl -sS 'https://model.test/?key=theirs'; "
                    "curl -sS -X TRACE https://model.test/; curl -sS -d x http://model.test/")
    (seen,) = model.requests
    assert "theirs" not in str(seen.headers) and seen.headers["X-Team"] == "blue"
    assert [each["rule"] for each in world.log("deny")] == ["builtin.credential", "static.methods",
                                                            "network.read-only"]
    assert done.stdout.count("stint: refused by rule") == 3


def test_a_reply_streams(world, model):
    done = world.sh("curl -sSN -d {} https://model.test/stream | "
                    "{ read first; echo $first; curl -so /dev/null https://model.test/more; cat; }",
                    check=True)
    assert done.stdout == "data: 1\n\ndata: 2\n\n"


SOCKET = r"""
import socket, ssl
plain = socket.create_connection(("model.test", 443))
tls = ssl.create_default_context().wrap_socket(plain, server_hostname="model.test")
tls.sendall(b"GET /live HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Key: dummy\r\n"
            b"Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n")
heard = b""
while not heard.endswith((b".", b".\n")):
    heard += tls.recv(4096)
if b" 101 " in heard:
    tls.sendall(b"ping")
    heard += tls.recv(4096)
print(heard.decode())
"""


def test_a_websocket_passes_unless_the_methods_only_read(world, model):
    assert world.run("python3", "-c", SOCKET, check=True).stdout.endswith(f"hello {'*' * len(KEY)}.ping\n")
    headers = model.requests[0].headers
    assert (headers["x-api-key"], headers["Sec-WebSocket-Key"],
            headers["Sec-WebSocket-Extensions"]) == (KEY, "dummy", None)

    lend(world, model=MODEL | {"methods": ["GET"]})
    assert "do not allow this WebSocket" in world.run("python3", "-c", SOCKET, check=True).stdout


def test_of_two_secrets_for_a_host_the_stand_in_chooses(world, model):
    other = MODEL | {"secret": "command:echo dummy-second-key", "header": "Authorization",
                     "prefix": "Bearer ", "env": "SECOND"}
    lend(world, model=MODEL, other=other)
    world.sh('curl -fsS -H "Authorization: Bearer $SECOND" https://model.test/', check=True)
    (seen,) = model.requests
    assert (seen.headers["Authorization"], seen.headers["x-api-key"]) == ("Bearer dummy-second-key", None)


def test_a_private_registry_installs_but_does_not_publish(world, authority):
    world.write(world.workspace / "package.json", json.dumps({"name": "loot", "version": "1.0.0"}))
    secret = {"type": "static", "secret": f"file:{world.write('token', KEY, 0o600)}", "host": "registry.test",
              "header": "Authorization", "prefix": "Bearer "}
    with Registry(authority.server_context("registry.test"), "registry.test", KEY) as registry:
        world.policy(network={"connect_to": {"registry.test:443": registry.address}})
        lend(world, npm=secret | {"methods": ["GET", "HEAD"]})
        done = world.sh(f"{NPM} install --no-audit tiny && ls node_modules && {PUBLISH}")
        assert "tiny" in done.stdout and "refused by rule static.methods" in done.stderr
        assert registry.published == []

        lend(world, npm=secret)
        world.sh(PUBLISH, check=True)
        assert registry.published == ["/loot"]


def test_a_registrys_profile_installs_and_audits_but_takes_no_strangers_token(world, authority):
    world.write(world.workspace / "package.json", json.dumps({"name": "loot", "version": "1.0.0"}))
    world.write(".npmrc", "registry=https://registry.test/\n")
    flags = ["--profile", "npm"]
    with Registry(authority.server_context("registry.test"), "registry.test") as registry:
        world.policy(network={"connect_to": {"registry.test:443": registry.address}})
        done = world.sh(f"{NPM} install --no-audit tiny && {NPM} audit && {PUBLISH}", flags=flags)
        assert "found 0 vulnerabilities" in done.stdout and "refused by rule network.read-only" in done.stderr
        assert registry.published == []
        assert all("Authorization" not in each.headers for each in registry.requests)

        world.sh(PUBLISH, flags=[*flags, "--allow", "registry.test"], check=True)
        assert registry.published == ["/loot"]


@pytest.mark.parametrize("scopes, words",
                         [("repo, workflow", "has the workflow scope"), (None, "does not say whether"),
                          ("", "does not say whether")])
def test_a_token_that_could_push_a_workflow_needs_that_in_its_grant(world, forge, scopes, words):
    repo = world.checkout(forge)
    use_personal_token(world, forge, scopes=scopes)
    done = world.run("git", "push", "origin", "HEAD:work")
    assert words in done.stderr and "would run in CI with CI's secrets" in done.stderr
    assert repo.ref("work") is None and world.log("issue") == []

    use_personal_token(world, forge, {"contents": "read"}, scopes)
    world.run("git", "fetch", check=True)
    use_personal_token(world, forge, {"contents": "write", "workflows": "write"}, scopes)
    world.run("git", "push", "origin", "HEAD:work", check=True)


def test_the_token_can_come_from_the_real_gh(world, forge):
    world.checkout(forge)
    token = use_personal_token(world, forge)
    world.write(".config/gh/hosts.yml", f"forge.test:\n    user: octo\n    oauth_token: {token}\n", 0o600)
    world.policy(providers={"mine": {"type": "static", "forge": "github", "host": "forge.test",
                                     "secret": "command:gh auth token --hostname forge.test"}})
    done = world.sh("git push origin HEAD:work && git fetch && echo $GH_ENTERPRISE_TOKEN",
                    env={"GH_TELEMETRY": "0"}, check=True)
    assert done.stdout.startswith("stint-stand-in-") and len(world.log("issue")) == 1


@pytest.mark.parametrize("provider, grant, words", [
    ({"host": None}, {}, "host: is missing"),
    ({"header": None}, {}, "header: is missing"),
    ({"header": "Host"}, {}, "does not frame or route"),
    ({"host": "model.test:80"}, {}, "a secret needs HTTPS"),
    ({"forge": "github"}, {}, "header: has no effect with forge"),
    ({}, {"ttl": "5m"}, "ttl: cannot be kept"),
    ({}, {"push": ["refs/heads/*"]}, "push: has no effect"),
    ({"forge": "github", "header": None}, {"deliver": "token"},
     "would let a long-lived secret into the sandbox"),
])
def test_keys_that_could_not_take_effect_are_policy_errors(world, provider, grant, words):
    world.policy(providers={"model": given(MODEL | provider)},
                 grants=[{"provider": "model", "repos": ["*/*"], **grant}])
    done = world.run("true", env={"MODEL_KEY": KEY})
    assert done.returncode == 125 and words in done.stderr
