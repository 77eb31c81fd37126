"""`stint allow`, and the workspace's own policy file."""

import json

import pytest

from harness import BIN

FETCH = "curl -fsS http://docs.test/"


@pytest.fixture
def web(world, web):
    world.reach({f"docs.test:{port}": web.address for port in (80, 8123)})
    return web


def test_a_refused_host_is_named_with_the_command_that_allows_it(world, web):
    assert "to allow: `stint allow docs.test`" in world.sh(FETCH).stderr
    world.stint("allow", "Docs.Test", check=True)
    assert world.sh(FETCH).stdout == "web" and world.stint("allow", "--list").stdout == "docs.test\n"
    world.stint("allow", "--remove", "docs.test", check=True)
    assert world.sh(FETCH).returncode != 0
    assert "has not added" in world.stint("allow", "--remove", "docs.test").stderr
    assert [record["decision"] for record in world.log("allow")] == ["add", "remove"]


def test_a_full_list_refuses_only_a_host_that_it_lacks(world):
    world.stint("allow", "first.test", check=True)
    hosts = [f"h{number}.test" for number in range(1000)]
    (world.state / "allowed.json").write_text(json.dumps({"v": 1, "hosts": hosts}))
    assert "holds 1000 hosts already" in world.stint("allow", "docs.test").stderr
    world.stint("allow", "h7.test", check=True)
    assert [record["target"] for record in world.log("allow")] == ["first.test", "h7.test"]


@pytest.mark.parametrize("used_before", [True, False])
def test_it_reaches_a_live_run(world, web, used_before):
    session = world.session()
    if used_before:
        assert session.sh(FETCH).returncode != 0
    world.stint("allow", "docs.test", "docs.test:8123", check=True)
    assert session.sh(FETCH).stdout == "web"
    assert session.sh("curl -fsS --noproxy '*' http://docs.test:8123/").stdout == "web"
    session.end()
    assert list((world.state / "run").iterdir()) == []


def test_nothing_inside_can_allow_a_host(world, web):
    done = world.sh(f"stint allow docs.test; {FETCH}", env={"PATH": f"{BIN}:/usr/bin:/bin"})
    assert "web" not in done.stdout and web.requests == []


@pytest.mark.parametrize(
    "host", ["169.254.169.254", "metadata.google.internal", "localhost", "https://a.test/"]
)
def test_what_cannot_be_allowed_is_refused(world, host):
    assert world.stint("allow", host).returncode in (1, 2) and world.stint("allow", "--list").stdout == ""


def local_policy(world, text):
    world.write(world.workspace / ".stint.yaml", "version: 1\n" + text)


def test_the_workspaces_file_widens_only_as_it_was_trusted(world, web):
    local_policy(world, "network: {allow: [docs.test]}\n")
    refused = world.sh(FETCH)
    assert refused.returncode != 0 and "run `stint trust`" in refused.stderr
    assert 'network.allow: ["docs.test"]' in world.stint("trust", check=True).stdout
    assert world.sh(f"{FETCH} && echo '# changed' >>.stint.yaml", check=True).stdout == "web"
    assert world.sh(FETCH).returncode != 0


def test_it_narrows_at_once_and_a_sandbox_cannot_undo_that(world, forge, repo):
    local_policy(world, "ceiling: {permissions: {contents: read}, ttl: 5m}\n")
    push = "git push -q origin HEAD:refs/heads/agent/x"
    done = world.sh(f"git fetch; rm .stint.yaml; {push}")
    assert done.returncode != 0 and "(contents read; 5m," in done.stderr
    again = world.sh(push)
    assert again.returncode != 0 and "limits from an earlier .stint.yaml still apply" in again.stderr
    world.stint("trust", check=True)
    world.sh(push, check=True)


@pytest.mark.parametrize(
    "text", ["providers: {}", "grants: []", "audit: {path: /dev/null}", "network: {proxy: none}"]
)
def test_it_cannot_hold_keys_routes_or_the_log(world, text):
    local_policy(world, text)
    assert "unknown key" in world.run("true").stderr and world.stint("trust").returncode == 1


def test_it_is_not_read_through_a_link(world):
    (world.workspace / ".stint.yaml").symlink_to(world.write("private.yaml", "dummy: x"))
    done = world.run("true")
    assert done.returncode == 125 and "not a link" in done.stderr


def test_it_can_refuse_nested_namespaces_at_once(world):
    nest = {"script": "unshare -U echo nested", "flags": ["--profile", "claude"]}
    assert world.sh(**nest).stdout == "nested\n"
    local_policy(world, "sandbox: {nested: false}\n")
    done = world.sh(**nest)
    assert done.stdout == "" and "stint trust" not in done.stderr
