"""How the service comes by an issuer's keys: discovery, caching, rotation, and limits on fetching."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from standins.issuer import DISCOVERY, Key
from standins.wire import Response, json_response


def relist(service, **keys):
    service.settings(issuers=[{"url": service.issuer.url, **keys}])


def test_keys_are_discovered_once_for_all_who_wait(service):
    issuer = service.issuer
    service.start()
    assert issuer.paths == []
    issuer.gate.clear()
    with ThreadPoolExecutor(8) as pool:
        replies = [pool.submit(service.loans, issuer.token()) for _ in range(8)]
        wait_until(lambda: issuer.paths)
        assert service.request("GET", "/healthz").status == 200
        issuer.gate.set()
    assert [reply.result().status for reply in replies] == [200] * 8
    assert service.loans(issuer.token()).status == 200
    assert issuer.paths == [DISCOVERY, "/keys"]


def test_an_issuer_with_a_path_and_a_final_slash(service, forge):
    service.issuer.url += "/tenant/"
    relist(service)
    service.use_forge(forge, who={"issuer": service.issuer.url, "subject": "*"})
    service.start()
    assert service.loans(service.issuer.token()).json()["loans"]
    assert service.issuer.paths[0] == "/tenant" + DISCOVERY


def test_a_new_key_is_taken_at_once_and_ends_what_the_old_one_signed(service):
    issuer = service.issuer
    service.start()
    old = issuer.token()
    assert service.loans(old).status == 200
    issuer.published.clear()
    assert service.loans(issuer.token(issuer.add_key())).status == 200
    assert service.loans(old).status == 401


def test_a_withdrawn_key_ends_at_the_next_refresh(service):
    relist(service, refresh="1s")
    service.start()
    token = service.issuer.token()
    assert service.loans(token).status == 200
    service.issuer.published.clear()
    wait_until(lambda: service.loans(token).status == 401)


def test_a_reload_forgets_the_keys(service):
    service.start()
    token = service.issuer.token()
    assert service.loans(token).status == 200
    service.issuer.published.clear()
    service.reload()
    assert service.loans(token).status == 401


def test_keys_outlast_an_outage_only_for_a_while(service):
    relist(service, refresh="1s")
    service.start()
    token, began = service.issuer.token(), time.monotonic()
    assert service.loans(token).status == 200
    service.issuer.replies["/keys"] = Response(500)
    while service.loans(token).status == 200 and time.monotonic() < began + 60:
        time.sleep(0.5)
    assert service.loans(token).status == 503 and time.monotonic() > began + 12
    service.issuer.replies.clear()
    wait_until(lambda: service.loans(token).status == 200)


def test_unknown_key_ids_cause_few_fetches(service):
    issuer = service.issuer
    service.start()
    began = time.monotonic()
    assert {service.loans(issuer.token(Key.make())).status for _ in range(30)} == {401}
    assert 1 < issuer.paths.count("/keys") <= 3 + (time.monotonic() - began) / 10
    assert service.loans(issuer.token()).status == 200


def test_a_verified_token_still_expires(service):
    service.start()

    def taken_while_valid():
        token = service.issuer.token(exp=int(time.time()) + 2)
        return service.loans(token).status == 200 and token

    token = wait_until(taken_while_valid)
    wait_until(lambda: service.loans(token).status == 401)
    assert "expired" in service.refusal(service.loans(token))["reason"]


def test_more_tokens_than_the_cache_holds(service):
    service.start()
    tokens = [service.issuer.token(sub=str(number), filler="x" * 11000) for number in range(300)]
    connection = service.connect()
    for number in [*range(300), 0]:
        connection.request("GET", "/v1/loans", headers={"Authorization": f"Bearer {tokens[number]}"})
        assert json.load(connection.getresponse())["caller"]["subject"] == str(number)
    connection.close()


FAULTS = {
    "another issuer's document": (DISCOVERY, json_response(200, {"issuer": "https://other.test"}), "is for"),
    "keys without TLS": (
        DISCOVERY,
        json_response(200, {"issuer": "https://login.test", "jwks_uri": "http://login.test/keys"}),
        "not an https://",
    ),
    "a redirect": ("/keys", Response(302, b"", {"Location": "https://login.test/moved"}), "status 302"),
    "not JSON": ("/keys", Response(200, b"<html>"), "no JSON object"),
    "too large": ("/keys", json_response(200, {"keys": [], "x": "x" * 300000}), "256 KiB"),
    "too many keys": ("/keys", json_response(200, {"keys": [{}] * 65}), "up to 64"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_an_issuer_that_misbehaves_gives_503_until_it_recovers(service, fault):
    path, service.issuer.replies[FAULTS[fault][0]], reason = FAULTS[fault]
    service.start()
    refused = service.exchange(service.issuer.token())
    assert refused.status == 503 and int(refused.headers["Retry-After"]) > 0
    assert reason in service.refusal(refused)["reason"] and reason in service.said()
    assert service.issuer.paths[-1] == path
    service.issuer.replies.clear()
    assert service.loans(service.issuer.token()).status == 200


def test_an_issuer_with_an_untrusted_certificate_gives_no_keys(service):
    service.world.policy(network={"ca_file": service.world.write("other.pem", type(service.authority)().pem)})
    service.start()
    assert "not trusted" in service.refusal(service.loans(service.issuer.token()))["reason"]


def test_keys_from_a_file_need_no_issuer(service):
    issuer = service.issuer
    file = service.world.write("cluster.json", json.dumps({"keys": issuer.published}))
    relist(service, keys=file)
    service.start()
    newer = issuer.add_key()
    assert [service.loans(issuer.token(key)).status for key in (issuer.key, newer)] == [200, 401]
    file.write_text(json.dumps({"keys": [newer.jwk()]}))
    service.reload()
    assert [service.loans(issuer.token(key)).status for key in (issuer.key, newer)] == [401, 200]
    assert issuer.paths == []


def test_a_request_that_waits_for_keys_is_judged_by_the_newer_policy(service):
    service.start()
    service.issuer.gate.clear()
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(service.loans, service.issuer.token())
        wait_until(lambda: service.issuer.paths)
        service.settings(domain="renamed.test")
        service.reload()
        service.issuer.gate.set()
    assert reply.result().status in (401, 503)
