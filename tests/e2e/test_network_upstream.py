"""Behind a company's proxy. Only that proxy knows the names, so a success needed no local DNS."""

import pytest

from standins.pki import Authority
from standins.upstream_proxy import UpstreamProxy
from standins.web import Web

PASSWORD = "dummy-p@ss:word"
ESCAPED = "dummy-p%40ss%3Aword"
CURL = ("curl", "-sS")


@pytest.fixture
def upstream(web):
    routes = {"web.test:80": web.port, "web.test:443": web.port, "other.test:80": web.port}
    with UpstreamProxy(routes, f"alice:{PASSWORD}") as proxy:
        yield proxy


def behind(proxy, login=f"alice:{ESCAPED}@", **more):
    return {"allow": ["web.test", "unknown.test"], "proxy": f"http://{login}{proxy.address}", **more}


def test_tls_is_tunnelled_by_name(world, tmp_path):
    authority = Authority()
    ca_file = tmp_path / "private-ca.pem"
    ca_file.write_text(authority.pem)
    tls = authority.server_context("web.test")
    with Web(tls=tls) as web, UpstreamProxy({"web.test:443": web.port}) as proxy:
        world.policy(network=behind(proxy, login="", ca_file=str(ca_file)))
        assert world.run(*CURL, "https://web.test/").stdout == "web"
    assert [(seen.method, seen.target) for seen in proxy.requests] == [("CONNECT", "web.test:443")]


@pytest.mark.parametrize("way", [(), ("--proxytunnel",), ("--noproxy", "*")], ids=str)
def test_plain_http_goes_to_the_proxy_as_a_request(world, upstream, way):
    world.policy(network=behind(upstream))
    assert world.run(*CURL, *way, "http://web.test/a", "http://web.test/b").stdout == "webweb"
    assert [seen.target for seen in upstream.requests] == ["http://web.test/a", "http://web.test/b"]


def test_the_rules_come_before_the_proxy(world, upstream):
    world.policy(network=behind(upstream))
    assert "stint: refused" in world.run(*CURL, "http://other.test/").stdout
    assert not upstream.peers
    assert world.run(*CURL, "http://other.test/", flags=["--allow", "other.test"]).stdout == "web"


def test_the_proxy_variables_outside_are_the_default(world, upstream):
    outside = {"http_proxy": f"http://alice:{ESCAPED}@{upstream.address}"}
    result = world.sh("env; curl -sS http://web.test/", env=outside, flags=["--allow", "web.test"])
    assert result.stdout.endswith("\nweb")
    assert ESCAPED not in result.stdout


def test_loopback_and_connect_to_stay_off_the_proxy(world, upstream, web):
    world.policy(network=behind(upstream, connect_to={"web.test:80": web.address}))
    urls = "http://web.test/", f"http://{web.address}/"
    assert world.run(*CURL, "--noproxy", "", *urls, flags=["--allow", web.address]).stdout == "webweb"
    assert not upstream.peers


@pytest.mark.parametrize("way", [("http://unknown.test/",), ("https://unknown.test/",),
                                 ("-X", "TRACE", "http://web.test/")], ids=["page", "tunnel", "trace"])
def test_the_login_shows_in_no_reply_and_no_record(world, upstream, way):
    world.policy(network=behind(upstream))
    result = world.run(*CURL, "-v", *way)
    assert any(f"< HTTP/1.1 {status} " in result.stderr for status in (403, 405, 502))
    shown = result.stdout + result.stderr + str(world.log())
    assert not any(secret in shown for secret in (PASSWORD, ESCAPED, upstream.authorization.split()[1]))


def test_error_pages_pass_when_there_is_no_login_to_quote(world):
    with UpstreamProxy({}) as proxy:
        world.policy(network=behind(proxy, login=""))
        assert "Host: unknown.test" in world.run(*CURL, "http://unknown.test/").stdout


def test_a_missing_login_is_explained_and_none_is_taken_from_inside(world, upstream):
    world.policy(network=behind(upstream, login=""))
    own_login = f"Proxy-Authorization: {upstream.authorization}"
    reply = world.run(*CURL, "-i", "-H", own_login, "http://web.test/").stdout
    assert reply.startswith("HTTP/1.1 502 ")
    assert "the upstream proxy answered 407" in reply
