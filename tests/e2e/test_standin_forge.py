"""The stand-in forge refuses what GitHub refuses. A lenient one would let other tests pass for nothing."""

import contextlib
import email.utils
import http.client
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest

from standins import pki
from standins.forge import Forge, documents, faults

pytestmark = pytest.mark.plain_only

READ = {"contents": "read"}
WRITE = {"contents": "write"}


@pytest.fixture
def hub():
    with Forge() as forge:
        forge.add_repo("acme/api")
        forge.add_repo("acme/web")
        yield forge


@pytest.fixture
def stock_git(hub, tmp_path):
    def git(*arguments, token=None):
        helper = f"!echo username=x-access-token; echo password={token}; :" if token else ""
        settings = ["-c", f"credential.helper={helper}", "-c", "user.name=T", "-c", "user.email=t@t.test"]
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
        return subprocess.run(
            ["git", *settings, *arguments], cwd=tmp_path, env=env | hub.client_env, text=True, timeout=60,
            capture_output=True,
        )

    return git


def ask_for_token(forge, **request):
    path = f"/app/installations/{forge.installation('acme').id}/access_tokens"
    return forge.api("POST", path, forge.app_jwt(), request)


def token_for(forge, permissions):
    return ask_for_token(forge, repositories=["api"], permissions=permissions).json()["token"]


def raw_status(forge, host, path, headers):
    with contextlib.closing(forge.connect(host)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


@pytest.mark.parametrize("host, api_host, base", [
    ("github.com", "api.github.com", ""),
    ("acme.ghe.com", "api.acme.ghe.com", ""),
    ("forge.test", "forge.test", "/api/v3"),
])
def test_the_api_answers_only_at_its_own_address(host, api_host, base):
    with Forge(host) as forge:
        signed = {"Authorization": f"Bearer {forge.app_jwt()}"}
        headers = signed | {"User-Agent": "test"}
        assert set(forge.connect_to) >= {f"{host}:443", f"{api_host}:443"}
        assert raw_status(forge, api_host, f"{base}/app", headers) == 200
        assert raw_status(forge, api_host, f"{base}/app", signed) == 403
        assert raw_status(forge, api_host, f"{base}/app", headers | {"Host": "other.test"}) == 421
        assert raw_status(forge, host, "/app", headers) == 404
        assert raw_status(forge, api_host, "/app" if base else "/api/v3/app", headers) == 404


def test_a_jwt_is_judged_by_key_issuer_and_the_forges_clock(hub):
    now = int(time.time())
    claims = {"iat": now - 60, "exp": now + 540, "iss": hub.app_id}
    good = hub.app_jwt(**claims)
    assert hub.api("GET", "/app", good).status == 200
    for bad in (
        None, jwt.encode(claims, pki.app_key("other"), "RS256"), jwt.encode(claims, None, "none"),
        hub.app_jwt(iss="1"), hub.app_jwt(iat=now + 300), hub.app_jwt(exp=now - 1),
        hub.app_jwt(exp=now + 900),
    ):
        assert hub.api("GET", "/app", bad).status == 401

    hub.clock_offset = 3000
    reply = hub.api("GET", "/app", good)
    assert reply.status == 401 and "'exp'" in reply.json()["message"]
    assert email.utils.parsedate_to_datetime(reply.headers["Date"]).timestamp() >= now + 3000


@pytest.mark.parametrize("request_body", [{}, {"repositories": [], "permissions": {}}])
def test_what_is_left_out_is_granted_in_full(hub, request_body):
    token = ask_for_token(hub, **request_body).json()
    assert token["permissions"]["administration"] == "write"
    assert hub.api("GET", "/installation/repositories", token["token"]).json()["total_count"] == 2


def test_a_token_is_as_narrow_as_asked_until_it_is_revoked(hub):
    token = token_for(hub, READ)
    assert len(token) == 520
    assert hub.tokens[0].permissions == {"contents": "read", "metadata": "read"}
    assert hub.api("GET", "/repos/ACME/Api", token).status == 200
    assert hub.api("GET", "/repos/acme/api.git", token).status == 404
    assert hub.api("GET", "/repos/acme/web", token).status == 404
    assert hub.api("DELETE", "/installation/token", token).status == 204
    assert hub.api("GET", "/repos/acme/api", token).status == 401


def test_a_request_beyond_the_installation_fails_whole(hub):
    hub.add_repo("acme/vault", installed=False)
    assert hub.api("GET", "/repos/acme/vault/installation", hub.app_jwt()).status == 404
    for request in (
        {"repositories": ["api", "vault"]}, {"repositories": ["acme/api"]}, {"repositories": "api"},
        {"permissions": {"secrets": "read"}}, {"permissions": {"contents": "all"}},
    ):
        assert ask_for_token(hub, **request).status == 422
    assert hub.tokens == []


def test_moving_suspending_and_reinstalling(hub):
    token = token_for(hub, READ)
    hub.move_repo(hub.find_repo("acme/web"), "acme/site")
    assert hub.api("GET", "/repos/acme/web/installation", hub.app_jwt()).status == 301

    old = hub.installation("acme")
    old.suspended = True
    assert hub.api("GET", "/repos/acme/api/installation", hub.app_jwt()).json()["suspended_at"]
    assert ask_for_token(hub).status == 403

    hub.reinstall("acme")
    assert hub.api("POST", f"/app/installations/{old.id}/access_tokens", hub.app_jwt()).status == 404
    assert hub.api("GET", "/repos/acme/api", token).status == 401
    assert ask_for_token(hub).status == 201


def test_git_holds_a_token_to_its_repository_permission_and_life(hub, stock_git):
    def last_status(url, token):
        stock_git("ls-remote", url, token=token)
        return hub.requests[-1].status

    api = hub.find_repo("acme/api")
    reader = token_for(hub, READ)
    assert last_status(api.url, None) == 401
    assert last_status(hub.add_repo("acme/open", private=False).url, None) == 200
    assert last_status("https://forge.test/acme/web.git", reader) == 404
    assert last_status(api.url, token_for(hub, {"issues": "read"})) == 403
    assert last_status(api.url, hub.personal_token().value) == 200
    assert stock_git("clone", "https://forge.test/ACME/Api", ".", token=reader).returncode == 0
    assert hub.requests[-1].headers["Git-Protocol"] == "version=2"
    assert "403" in stock_git("push", "origin", "HEAD:topic", token=reader).stderr

    hub.refuse_new_tokens_for = 3600
    assert last_status(api.url, reader) == 401
    hub.refuse_new_tokens_for = 0
    hub.clock_offset = 3601
    assert last_status(api.url, reader) == 401
    hub.clock_offset = 0
    assert hub.api("DELETE", "/installation/token", reader).status == 204
    assert last_status(api.url, reader) == 401


def test_git_takes_chunked_pushes_and_gzipped_fetches(hub, stock_git, tmp_path):
    api = hub.find_repo("acme/api")
    for number in range(30):
        api.commit({"n": str(number)}, branch=f"b{number}")
    token = token_for(hub, WRITE)
    assert stock_git("clone", api.url, ".", token=token).returncode == 0
    assert hub.requests[-1].headers["Content-Encoding"] == "gzip"

    (tmp_path / "large").write_bytes(os.urandom(3 << 20))
    stock_git("add", ".")
    stock_git("commit", "-m", "Large")
    assert stock_git("push", token=token).returncode == 0
    assert hub.requests[-1].headers["Transfer-Encoding"] == "chunked"
    assert api.ref("main") == stock_git("rev-parse", "HEAD").stdout.strip()


def test_pushing_a_workflow_takes_its_own_permission(hub, stock_git, tmp_path):
    token = token_for(hub, WRITE)
    stock_git("clone", "https://forge.test/acme/api.git", ".", token=token)
    (tmp_path / ".github/workflows").mkdir(parents=True)
    (tmp_path / ".github/workflows/ci.yml").write_text("on: push\n")
    stock_git("add", ".")
    stock_git("commit", "-m", "Workflow")
    assert "workflows permission" in stock_git("push", token=token).stderr
    assert stock_git("push", token=token_for(hub, WRITE | {"workflows": "write"})).returncode == 0


def test_faults_come_in_order_and_then_stop(hub):
    hub.queue(
        "mint", faults.rate_limit(60), faults.secondary_rate_limit(5, 429), faults.garbage(),
        faults.huge(1 << 20), faults.disconnect(), faults.edit(lambda reply: reply.pop("token")),
        faults.wider(permissions=WRITE, repositories=["acme/web"]), faults.wider(all_repositories=True),
    )
    assert ask_for_token(hub).headers["x-ratelimit-remaining"] == "0"
    assert ask_for_token(hub).headers["retry-after"] == "5"
    assert ask_for_token(hub).body.startswith(b"<html>")
    assert len(ask_for_token(hub).body) > 1 << 20
    with pytest.raises((http.client.HTTPException, OSError)):
        ask_for_token(hub)
    assert "token" not in ask_for_token(hub).json()
    for _ in range(3):
        token_for(hub, READ)
    assert [(token.repositories, token.permissions["contents"]) for token in hub.tokens[1:]] == [
        (["acme/api", "acme/web"], "write"), (["acme/api", "acme/web"], "read"), (["acme/api"], "read"),
    ]


def test_held_requests_do_not_keep_the_forge_open(hub):
    hub.queue("app", faults.Gate(), faults.stall(), faults.stall_in_body())
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(hub.api, "GET", "/app", hub.app_jwt()) for _ in range(3)]
        hub.wait_for(lambda: len(hub.requests_to("app")) == 3)
        hub.stop()
        assert all(call.exception() for call in calls)


def test_an_answer_that_github_would_not_give_fails_the_test(monkeypatch):
    monkeypatch.setattr(documents, "app", lambda state: {"id": "one"})
    with pytest.raises(AssertionError, match="200 to GET /app"), Forge() as forge:
        forge.api("GET", "/app", forge.app_jwt())
