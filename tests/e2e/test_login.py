"""`stint login` and `stint logout`, with a real OpenID provider and a real keyring."""

import json
import secrets
import signal

import pytest

from harness import BIN
from harness.keyring import start_keyring
from harness.remote import admit_people, confirm, files_holding, use_service
from standins.forge import Forge
from standins.sign_in import SignInServer
from standins.wire import json_response

REFRESH = "refresh_token"


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    with SignInServer(tmp_path_factory.mktemp("people")) as running:
        yield running


@pytest.fixture
def forge(people):
    with Forge(authority=people.authority) as running:
        yield running


@pytest.fixture
def account():
    return f"developers-{secrets.token_hex(4)}"


@pytest.fixture
def laptop(world, forge, service, people, tmp_path_factory):
    """Starts the service, with people signing in as `client`, and leaves the world to run `stint login`."""

    def set_up(client="stint"):
        service.use_forge(forge, who=admit_people(service, people, client))
        service.start()
        use_service(world, service, {"identity": None})
        world.checkout(forge)
        start_keyring(world, tmp_path_factory.mktemp("bus"))

    return set_up


def log_in(world, people, account, **how):
    return confirm(world, world.spawn(BIN / "stint", "login"), people, account, **how)


def refusal(world):
    done = world.run("git", "fetch")
    assert done.returncode == 128
    return done.stderr


def test_login_lets_runs_borrow_as_that_person_and_no_file_holds_its_tokens(
    world, service, people, laptop, account
):
    laptop()
    assert "run `stint login`" in refusal(world)
    done = log_in(world, people, account)
    assert done.returncode == 0 and f"signed in to {service.url} as {account}@example.test" in done.stderr

    said = [world.sh("git fetch && env", check=True) for _ in range(2)]
    assert [issue["requester"]["subject"] for issue in service.log("issue")] == [account] * 2
    (grant,) = people.grants(account)
    for secret in (grant[REFRESH], grant["id_token"]):
        assert not any(secret in each.stdout + each.stderr for each in [done, *said])
        assert files_holding(world, world.root, secret) == []
    assert str(service.world.log_file) in files_holding(world, world.root, account)
    assert world.stint("key", "list", check=True).stdout == ""
    assert "github: passed its check" in world.stint("doctor").stdout


def test_concurrent_runs_never_spend_a_rotated_refresh_token_twice(world, people, laptop, account):
    laptop("brief")
    log_in(world, people, account)
    runs = [world.spawn(BIN / "stint", "run", "--", "git", "ls-remote", "origin") for _ in range(4)]
    assert [world.finish(run).returncode for run in runs] == [0] * 4

    grants = people.grants(account)
    assert [grant["grant"] for grant in grants[1:]] == [REFRESH] * 4
    assert len({grant[REFRESH] for grant in grants}) == 5
    # The control: at this server, a second use ends the sign-in.
    assert people.refresh(grants[0][REFRESH], "brief")["error"] == "invalid_grant"
    assert "your sign-in has ended; run `stint login`" in refusal(world)
    log_in(world, people, account)
    world.run("git", "fetch", check=True)


def test_a_person_disabled_at_the_issuer_gets_nothing_after_the_next_renewal(world, people, laptop, account):
    laptop("brief")
    log_in(world, people, account)
    world.run("git", "fetch", check=True)
    people.disable(account)
    assert "your sign-in has ended" in refusal(world)


def test_logout_revokes_the_refresh_token_and_forgets_it(world, people, laptop, account):
    laptop()
    log_in(world, people, account)
    assert "signed out of" in world.stint("logout", check=True).stderr
    assert people.refresh(people.grants(account)[0][REFRESH])["error"] == "invalid_grant"
    assert "you are not signed in" in refusal(world)
    assert "you were not signed in" in world.stint("logout", check=True).stderr


def test_logout_says_so_if_the_issuer_cannot_revoke(world, service, people, laptop, account):
    laptop()
    log_in(world, people, account)
    world.policy(network={"connect_to": {"people.test:443": service.connect_to["sts.test:443"]}})
    done = world.stint("logout")
    assert (
        done.returncode == 1
        and "gone from this machine, but https://people.test did not revoke it" in done.stderr
    )
    assert "access_token" in people.refresh(people.grants(account)[0][REFRESH])


def test_a_login_that_is_declined_or_interrupted_keeps_the_one_before(world, people, laptop, account):
    laptop()
    log_in(world, people, account)
    declined = log_in(world, people, "strangers-1", decline=True)
    assert declined.returncode == 1 and "the sign-in was declined" in declined.stderr
    waiting = world.spawn(BIN / "stint", "login")
    assert "open https://" in waiting.stderr.readline()
    waiting.send_signal(signal.SIGTERM)
    assert world.finish(waiting).returncode == -signal.SIGTERM
    world.run("git", "fetch", check=True)


def test_signing_in_grants_nothing_by_itself_and_no_refresh_token_is_said(world, service, people, laptop):
    laptop("no-refresh")
    assert "gave no refresh token, so this lasts only 59m" in log_in(world, people, "strangers-2").stderr
    assert "it does not lend that to you" in refusal(world) and service.log("issue") == []


def test_a_sign_in_is_shown_only_to_the_service_that_it_was_made_for(world, service, people, laptop, account):
    laptop()
    log_in(world, people, account)
    use_service(world, service, {"identity": None, "url": f"https://127.0.0.1:{service.port}"})
    assert "you are not signed in to https://127.0.0.1" in refusal(world)


def test_no_plan_may_show_the_keyrings_files(world, laptop):
    laptop()
    done = world.run("true", flags=["--read", world.home / ".local/share/keyrings"])
    assert done.returncode == 125 and "could read the keyring" in done.stderr


def test_login_says_what_is_missing_before_it_sends_anybody_to_a_browser(
    world, forge, service, tmp_path_factory
):
    def complaint(*args, **options):
        done = world.stint("login", *args, **options)
        assert done.returncode == 1 and "open https" not in done.stderr
        return done.stderr

    assert 'no provider with "type: remote"' in complaint()
    service.start()
    use_service(world, service, {"identity": None})
    assert "no such provider" in complaint("other")
    assert "cannot use the desktop keyring" in complaint(
        env={"DBUS_SESSION_BUS_ADDRESS": f"unix:path={world.root}/none"}
    )
    start_keyring(world, tmp_path_factory.mktemp("bus"))
    assert "has no sign-in for people" in complaint()

    issuer = service.issuer
    service.settings(login={"issuer": issuer.url, "client_id": "stint"})
    service.reload()
    assert "does not offer the device flow" in complaint()
    endpoints = {
        "device_authorization_endpoint": f"{issuer.url}/device",
        "token_endpoint": f"{issuer.url}/token",
    }
    for changes, words in [
        ({"issuer": "https://other.test"}, "calls itself by another name"),
        ({"token_endpoint": "http://login.test/token"}, "over HTTPS"),
        ({}, "lacks a code, or an https:// address"),
    ]:
        document = {"issuer": issuer.url, **endpoints, **changes}
        issuer.replies["/.well-known/openid-configuration"] = json_response(200, document)
        begun = {"device_code": "d", "user_code": "U", "verification_uri": "javascript:alert(1)"}
        issuer.replies["/device"] = json_response(200, begun)
        assert words in complaint(), json.dumps(changes)


@pytest.mark.parametrize(
    "status, answer", [(400, "authorization_pending"), (400, "slow_down"), (429, "slow_down"), (503, "busy")]
)
def test_login_polls_as_it_is_told_until_the_code_expires(world, service, tmp_path_factory, status, answer):
    issuer = service.issuer
    endpoints = {f"{name}_endpoint": f"{issuer.url}/{name}" for name in ("device_authorization", "token")}
    begun = {"device_code": "d", "user_code": "U\x1b[2J", "verification_uri": f"{issuer.url}/enter"}
    issuer.replies = {
        "/.well-known/openid-configuration": json_response(200, {"issuer": issuer.url, **endpoints}),
        "/device_authorization": json_response(200, {**begun, "interval": 1, "expires_in": 3}),
        "/token": json_response(status, {"error": answer}),
    }
    service.settings(login={"issuer": issuer.url, "client_id": "stint"})
    service.start()
    use_service(world, service, {"identity": None})
    start_keyring(world, tmp_path_factory.mktemp("bus"))
    done = world.stint("login")
    assert done.returncode == 1 and "/enter and enter the code U\\x1b[2J\n" in done.stderr
    assert "not confirmed in time" in done.stderr
    assert issuer.paths.count("/token") <= (2 if answer == "authorization_pending" else 1)
