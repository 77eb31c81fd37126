"""Limits for each caller and for each App."""

import contextlib
import socket

import pytest

from harness import wait_until
from standins.forge import faults


def add_second_app(site, **changes):
    """The forge knows one App, under its number and under its client id."""
    app = {**site.policy()["providers"]["github"], "client_id": site.forge.client_id, **changes}
    del app["app_id"]
    site.world.policy(providers={"second": app})
    site.settings(apps={"github": ["second"]})


def wait_of(reply):
    assert reply.status == 429, reply
    return int(reply.headers["Retry-After"])


def test_a_caller_beyond_its_requests_is_told_to_wait_and_others_are_not(site):
    site.limits(requests=3)
    site.start()
    replies = [site.ask() for _ in range(20)]
    assert [reply.status for reply in replies] == [200] * 3 + [429] * 17
    assert 3000 < wait_of(replies[3]) <= 3600
    assert "service.limits.requests" in site.refusal(replies[3])["reason"]
    assert len(site.log("deny")) == 10
    assert site.ask(claims={"run_id": "another job"}).status == 429
    assert site.ask("bob").status == 200
    assert 'stint_loans_total{outcome="limited"} 18' in site.request("GET", "/metrics").body.decode()


def test_a_caller_beyond_its_mints_still_gets_what_it_holds(site, forge):
    site.limits(mints=2)
    site.start()
    token = site.borrow()
    site.borrow(fresh="true")
    assert wait_of(site.ask(fresh="true")) > 0 and len(forge.tokens) == 2
    assert site.borrow() is token
    assert site.ask("bob").status == 200


def test_a_limit_lifts_by_itself(site):
    site.limits(requests=1, per="2s")
    site.start()
    wait_until(lambda: site.ask().status == 429)
    wait_until(lambda: site.ask().status == 200)


def test_one_caller_cannot_use_up_an_apps_limit(site, forge):
    site.limits(app_mints=8)
    site.start()
    assert [site.ask("greedy", fresh="true").status for _ in range(8)] == [200] * 6 + [429] * 2
    assert site.ask("alice").status == site.ask("bob").status == 200
    last = site.ask("carol")
    assert wait_of(last) > 3000 and "app_mints" in site.refusal(last)["reason"]
    assert len(forge.requests_to("mint")) == 8


@pytest.mark.parametrize("fault", [faults.secondary_rate_limit(900), faults.rate_limit(900)])
def test_githubs_own_limit_is_passed_on_and_github_is_left_alone(site, forge, fault):
    site.start()
    held = site.borrow()
    forge.queue("mint", fault)
    assert 600 < wait_of(site.ask("bob")) <= 901
    assert 600 < wait_of(site.ask("carol")) <= 901
    assert len(forge.requests_to("mint")) == 2
    assert site.borrow() is held


def test_several_apps_share_the_load(site):
    add_second_app(site)
    site.limits(app_mints=2)
    site.start()
    tokens = [site.borrow(f"job {number}") for number in range(4)]
    assert [record["provider"] for record in site.log("issue")] == ["github", "second"] * 2
    assert site.ask("one more").status == 429
    assert site.borrow("job 1") is tokens[1]
    assert site.give_back(tokens[1]).status == 200 and tokens[1].revoked


def test_another_app_takes_over_from_one_that_github_limits(site, forge):
    add_second_app(site)
    site.start()
    forge.queue("mint", faults.secondary_rate_limit(900))
    assert site.ask().status == site.ask("bob").status == site.ask("carol").status == 200
    assert [record["provider"] for record in site.log("issue")] == ["second"] * 3


def test_apps_that_share_a_load_must_be_for_one_host(site):
    add_second_app(site, host="elsewhere.test")
    done = site.world.stint("serve", "--check")
    assert done.returncode == 1 and "service.apps.github" in done.stderr


def test_a_flood_of_refusals_is_counted(site):
    site.start()
    connection = site.connect()

    def flood():
        for _ in range(500):
            connection.request("GET", "/v1/loans")
            assert connection.getresponse().read()
        sent.append(500)
        return b"stint_records_dropped_total 0" not in site.request("GET", "/metrics").body or len(sent) == 10

    sent = []
    wait_until(flood)
    connection.close()
    site.stop()
    assert len(site.log("deny")) + sum(record["count"] for record in site.log("dropped")) == sum(sent)


@pytest.mark.parametrize("route, usual", [("token", 400), ("loans", 200)])
def test_refusals_and_listings_have_a_limit_and_so_have_their_records(site, route, usual):
    site.limits(requests=3)
    site.start()

    def send(who):
        return site.ask(who, "other/api") if route == "token" else site.loans(site.issuer.token(sub=who))

    replies = [send("root") for _ in range(20)]
    assert [reply.status for reply in replies] == [usual] * 3 + [429] * 17
    assert 3000 < wait_of(replies[3]) <= 3600
    assert "service.limits.requests" in site.refusal(replies[3])["reason"]
    assert send("bob").status == usual and site.operate("status").status == 200
    site.stop()
    assert len([r for r in site.log("deny") if "service.limits" in r["reason"]]) == 10
    assert sum(record["count"] for record in site.log("dropped")) == 7


def test_one_address_cannot_fill_the_log_with_bad_tokens_nor_shut_out_its_neighbours(site):
    site.limits(requests=3)
    site.start()
    assert {site.exchange("no.token.at-all").status for _ in range(20)} == {400}
    assert site.ask().status == 200
    site.stop()
    assert len(site.log("deny")) == 13


def test_a_flood_from_strangers_crowds_out_no_callers_refusal(site):
    site.limits(requests=10**6)
    site.start()
    bearer = {"Authorization": f"Bearer {site.issuer.token(sub='alice')}"}
    with contextlib.closing(site.connect()) as connection:
        for headers in ([{}] * 50 + [bearer]) * 20:
            connection.request("GET", "/v1/admin/status", headers=headers)
            assert connection.getresponse().read()
    site.stop()
    assert len([record for record in site.log("deny") if "requester" in record]) == 20


def test_unknown_tokens_to_revoke_have_a_limit_that_keeps_no_token_alive(site):
    site.limits(requests=3)
    site.start()
    token = site.borrow()
    replies = [site.request("POST", "/v1/revoke", form={"token": f"guess{n}"}) for n in range(5)]
    assert [reply.status for reply in replies] == [200] * 3 + [429] * 2
    assert "unknown tokens" in site.refusal(replies[3])["reason"]
    assert site.request("POST", "/v1/revoke", form={"token": token.value}).status == 200
    assert [record["outcome"] for record in site.log("revoke")] == ["revoked"]


def test_giving_tokens_back_shuts_no_address_out(site):
    site.limits(handshakes=3)
    site.start()
    assert [site.give_back(site.borrow()).status for _ in range(6)] == [200] * 6


def test_a_blocked_operator_cannot_fill_the_log(site):
    site.limits(requests=3)
    site.start()
    site.admin("block", caller="root2")
    assert {site.operate("status", by="root2").status for _ in range(20)} == {403}
    site.stop()
    assert [(record["what"], record["action"]) for record in site.log("deny")] == [
        ("operator", "status")
    ] * 13
    assert sum(record["count"] for record in site.log("dropped")) == 7


def test_an_address_that_only_shakes_hands_is_shut_out_and_callers_and_others_are_not(site):
    def shakes_hands(source):
        with socket.create_connection(("127.0.0.1", site.port), 60, (source, 0)) as plain:
            try:
                site.tls.wrap_socket(plain, server_hostname="sts.test").close()
            except OSError:
                return False
        return True

    site.limits(handshakes=3)
    site.start()
    assert all(shakes_hands("127.0.0.2") for _ in range(3))
    wait_until(lambda: not shakes_hands("127.0.0.2"))
    assert [site.ask().status for _ in range(8)] == [200] * 8
    assert site.metric("stint_connections_limited_total") == 1
