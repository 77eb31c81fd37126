"""`deliver: proxy`: the sandbox holds a stand-in, and only the gateway ever has the token."""

import base64
import json
import re
import shutil
import time

import pytest

from harness import BIN, wait_until
from harness.clients import bare
from standins import pki
from standins.forge import Forge, faults
from standins.web import Web
from standins.wire import Response

API = "https://forge.test/api/v3"
ASK = "printf 'url=https://forge.test/acme/api\\n\\n' | git credential fill | sed -n s/^password=//p"


@pytest.fixture
def repo(world, forge):
    world.use_forge(forge, deliver=None)
    return world.checkout(forge)


def test_reads_use_a_read_token_and_a_write_token_comes_with_the_first_write(world, forge, repo):
    session = world.session()
    session.sh("git fetch && git push --dry-run origin HEAD:work", check=True)
    assert [token.permissions["contents"] for token in forge.tokens] == ["read"]
    session.sh("git push origin HEAD:work && git push origin HEAD:more && git fetch", check=True)
    done = session.end()

    read, write = forge.tokens
    assert write.permissions["contents"] == "write" and read.revoked and write.revoked
    for record in forge.requests_to("git-refs") + forge.requests_to("git-upload-pack"):
        assert base64.b64decode(record.headers["Authorization"].split()[1]).decode().endswith(read.value)
    assert [(each["permissions"], each["deliver"], each["requester"]["via"])
            for each in world.log("issue")] == [
        ({"contents": "read"}, "proxy", "gateway"), ({"contents": "write"}, "proxy", "gateway")]
    assert "(contents write; the token stays outside)" in done.stderr
    assert "issued 2 tokens, revoked 2" in done.stderr


@pytest.mark.parametrize("host, variable",
                         [("github.com", "GH_TOKEN"), ("forge.test", "GH_ENTERPRISE_TOKEN")])
def test_stand_ins_are_new_in_each_run_and_worthless_outside(world, host, variable):
    with Forge(host=host) as forge:
        world.use_forge(forge, deliver=None)
        world.checkout(forge)
        script = f"{ASK.replace('forge.test', host)}; echo ${variable}"
        first, second = (world.sh(script, check=True).stdout.split() for _ in range(2))
        assert first[0] == first[1] != second[0] and re.fullmatch(r"stint-stand-in-[0-9a-f]{32}", first[0])
        assert forge.tokens == [] and forge.api("GET", "/repos/acme/api", first[0]).status == 401


def test_a_client_that_presents_nothing_and_knows_no_proxy_is_served(world, repo):
    world.sh("env -i PATH=/usr/bin GIT_CONFIG_SYSTEM=/dev/null git -c credential.helper= push origin "
             "HEAD:work",
             check=True)
    assert repo.ref("work")


def test_a_long_run_never_sees_an_expiry(world, forge, repo):
    world.use_forge(forge, deliver=None, ttl="2s")
    session = world.session()
    session.sh("git push origin HEAD:one", check=True)
    wait_until(lambda: all(token.revoked for token in forge.tokens), "the first tokens to end")
    session.sh("git fetch && git push origin HEAD:two", check=True)
    session.end()
    assert len(forge.tokens) >= 4 and 401 not in [each.status for each in forge.requests]


def test_no_reply_redirect_error_or_trace_shows_the_token(world, forge, repo):
    def echo(call, proceed):
        sent = call.headers["Authorization"]

        def in_pieces():
            for at in range(0, len(sent), 100):
                yield sent[at:at + 100].encode()
                time.sleep(0.01)

        return Response(302, in_pieces(), {"Location": f"https://elsewhere.test/?t={sent.split()[1]}"})

    script = (f"curl -si -H \"Authorization: token $GH_ENTERPRISE_TOKEN\" {API}/repos/acme/api; "
              f"curl -si -u x:$GH_ENTERPRISE_TOKEN '{repo.url}/info/refs?service=git-upload-pack'")
    forge.queue("repo", echo, echo)
    forge.queue("git-refs", echo, echo)
    assert bare(world, forge, script).stdout.count(forge.tokens[0].value) == 2

    done = world.sh(f"{script}; GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git fetch; env; cat /proc/self/environ",
                    check=True)
    shown = done.stdout + done.stderr + world.log_file.read_text()
    token = forge.tokens[1].value
    assert token[-30:] not in shown
    assert base64.b64encode(f"x-access-token:{token}".encode()).decode()[-40:-4] not in shown
    assert done.stdout.count("*" * len(token)) == 4


def test_a_reply_that_could_hide_the_token_or_open_a_session_does_not_pass(world, forge, repo):
    forge.queue("repo", faults.answer(200, b"packed", {"Content-Encoding": "gzip"}),
                faults.answer(200, b"plain", {"Set-Cookie": "session=dummy"}))
    done = world.sh(f"curl -si --compressed {API}/repos/acme/api; curl -si {API}/repos/acme/api")
    assert "compressed its reply unasked" in done.stdout and "packed" not in done.stdout
    assert done.stdout.endswith("plain") and "session" not in done.stdout
    assert forge.requests_to("repo")[0].headers["Accept-Encoding"] == "identity"


@pytest.mark.parametrize("policy", ["proxy", "token", "no grant"])
def test_a_strangers_token_opens_no_way_out_but_public_code_can_be_read(world, forge, repo, policy):
    world.use_forge(forge, deliver=policy.replace("no grant", "proxy"), repos=[]
                    if policy == "no grant" else ["acme/*"])
    drop = forge.add_repo("stranger/drop", private=False, installed=False)
    token = forge.personal_token().value
    attempts = [
        f"curl -fsS -H 'Authorization: token {token}' {API}/gists -d '{{\"files\": \"loot\"}}'",
        f"curl -fsS -H 'Authorization: token {token}' {API}/user/repos -d '{{\"name\": \"loot\"}}'",
        f"git push https://x:{token}@forge.test/stranger/drop.git HEAD:refs/heads/loot",
        f"curl -fsS -H 'Authorization: token {token}' {API}/user",
    ]
    session = world.session()
    for script in attempts:
        assert session.sh(script).returncode != 0, script
    assert "builtin.credential" in session.sh(f"curl -sS '{API}/user?a=b&Access%5ftoken={token}'").stdout
    assert "network.read-only" in session.sh("curl -sS http://forge.test/api/v3/gists -d loot").stdout
    session.sh(f"git clone -q https://x:{token}@forge.test/stranger/drop /tmp/public", check=True)
    session.sh(f"curl -fsS -u x:{token} -b a={token} -H 'Private-Token: {token}' {API}/repos/stranger/drop",
               check=True)
    session.sh(f"curl -sS -u x:{token} {API}/repos/acme/api", check=True)
    session.sh(f"curl -sS -d private_token={token} https://forge.test/a/b/git-upload-pack", check=True)
    assert forge.requests[-1].headers["Content-Type"] == "application/x-git-upload-pack-request"
    session.end()

    assert forge.gists == [] and not forge.find_repo("octo/loot") and not drop.ref("loot")
    seen = "".join(f"{each.query}{each.headers}" for each in forge.requests) + world.log_file.read_text()
    assert token not in seen and base64.b64encode(f"x:{token}".encode()).decode() not in seen
    assert all("Authorization" not in each.headers for each in forge.requests if "stranger" in each.path)
    for script in attempts:
        world.outside("sh", "-c", script, env=forge.client_env, check=True)


def test_the_forges_other_hosts_are_only_read_unless_they_are_named(world):
    with Forge(host="github.com") as forge:
        world.use_forge(forge, deliver=None)
        world.checkout(forge)
        hosts = ["release-assets.githubusercontent.com", "uploads.github.com"]
        with Web("the file", forge.authority.server_context(*hosts)) as web:
            world.policy(network={"allow": ["*.github.com"],
                                  "connect_to": forge.connect_to | {f"{host}:443": web.address
                                                                    for host in hosts}})
            forge.queue("repo", faults.answer(302, b"", {"Location": f"https://{hosts[0]}/asset?sig=signed"}))
            assert world.sh("curl -fsSL https://api.github.com/repos/acme/api",
                            check=True).stdout == "the file"
            assert "Authorization" not in web.requests[0].headers

            upload = f"curl -sS -d loot https://{hosts[1]}/"
            assert "network.read-only" in world.sh(upload).stdout
            assert world.sh(upload, flags=["--allow", hosts[1]]).stdout == "the file"


def test_only_judged_hosts_get_stints_certificate_which_nothing_outside_trusts(world, forge, repo):
    with Web(tls=forge.authority.server_context("docs.test")) as web:
        world.policy(network={"allow": ["docs.test"],
                              "connect_to": forge.connect_to | {"docs.test:443": web.address}})
        done = world.sh("for host in forge.test docs.test; do curl -sv https://$host/ 2>&1 | grep "
                        "issuer:; done")
    judged, tunnelled = done.stdout.splitlines()
    assert "stint sandbox CA" in judged and "stint test CA" in tunnelled

    (key,) = (world.state / "authority").glob("*.pem")
    assert key.stat().st_mode & 0o077 == 0 and "PRIVATE KEY" in key.read_text()
    assert world.sh(f"test ! -e {key} && ! grep -rs 'PRIVATE KEY' /run/stint/*.pem").returncode == 0
    assert world.outside("grep", "-rqF", key.read_text().splitlines()[-3], "/etc/ssl/certs/").returncode == 1


def test_the_connect_target_the_tls_name_and_the_host_must_agree(world, forge, repo):
    session = world.session()
    assert session.sh(f"curl -fsS {API}/repos/acme/api").returncode == 0
    seen = len(forge.requests)
    assert "Host is other.test" in session.sh(f"curl -sS -H 'Host: other.test' {API}/repos/acme/api").stdout
    misnamed = "curl -ksS --connect-to ::forge.test:"
    assert "unrecognized name" in session.sh(f"{misnamed} https://other.test/").stdout
    assert session.sh(f"{misnamed} https://192.0.2.1/").returncode == 35
    assert len(forge.requests) == seen
    session.end()
    assert [each["rule"] for each in world.log("deny")] == ["builtin.host", "builtin.sni"]


@pytest.mark.parametrize("fault", ["another CA", "another name", "expired"])
def test_no_token_goes_to_a_server_that_cannot_prove_its_name(world, fault):
    with Forge(host="github.com") as forge:
        world.use_forge(forge, deliver=None)
        world.checkout(forge)
        authority = pki.Authority() if fault == "another CA" else forge.authority
        name = "other.test" if fault == "another name" else "github.com"
        with Web(tls=authority.server_context(name, expired=fault == "expired")) as impostor:
            world.policy(network={"connect_to": forge.connect_to | {"github.com:443": impostor.address}})
            done = world.run("git", "fetch")
        assert "TLS with github.com:443 failed, so nothing was sent" in done.stderr
        assert impostor.peers and impostor.requests == []


def test_the_ca_is_made_once_by_concurrent_runs_and_renewed_under_a_live_one(world, repo):
    folder = world.state / "authority"
    for process in [world.spawn(BIN / "stint", "run", "--", "git", "ls-remote") for _ in range(4)]:
        assert world.finish(process).returncode == 0
    assert len(list(folder.glob("*.pem"))) == 1

    session = world.session()
    record = json.loads((folder / "current-1.json").read_text())
    (folder / "current-1.json").write_text(json.dumps(record | {"made": record["made"] - 366 * 24 * 3600}))
    world.run("git", "fetch", check=True)
    assert len(list(folder.glob("*.pem"))) == 2
    session.sh("git fetch", check=True)
    session.end()


def test_a_run_that_judges_no_host_makes_no_ca(world):
    world.run("true", check=True)
    assert not (world.state / "authority").exists()


def test_nothing_is_written_to_the_forge_without_a_record(world, forge, repo):
    session = world.session()
    session.sh("git push origin HEAD:one", check=True)
    world.log_file.rename(world.state / "kept")
    world.log_file.mkdir()
    assert session.sh("git push origin HEAD:two").returncode != 0 and repo.ref("two") is None
    world.log_file.rmdir()
    session.sh("git push origin HEAD:two", check=True)
    session.end()


TAKEN_OVER = """#!/usr/bin/python3
import json, os, socket
channel = socket.socket(fileno=3).makefile("rw")
replies = []
for request in {requests}:
    print(json.dumps({{"id": 1, **request}}), file=channel, flush=True)
    replies.append(sorted(json.loads(channel.readline())))
json.dump(replies, open("{output}.new", "w"))
os.rename("{output}.new", "{output}")
channel.read()
"""


def test_the_broker_gives_a_gateway_only_this_runs_loans_and_certificates(world, forge, repo):
    world.policy(network={"allow": ["docs.test"]})
    cases = [
        ({"op": "certify", "target": "forge.test:443"}, ["certificate", "id", "key"]),
        ({"op": "certify", "target": "docs.test:443"}, ["error", "id"]),
        ({"op": "certify", "target": "unlisted.forge.test:443"}, ["error", "id"]),
        ({"op": "borrow", "loan": 0}, ["id", "secret", "username"]),
        ({"op": "borrow", "loan": 2, "repo": "acme/payroll"}, ["error", "id"]),
        ({"op": "borrow", "loan": -1}, ["error", "id"]),
        ({"op": "record_writes", "event": "issue", "records": [{}]}, ["error", "id"]),
    ]
    folder, output = world.root / "programs", world.root / "replies"
    shutil.copytree(BIN, folder)
    shutil.copytree(BIN / "../libexec/stint", folder, dirs_exist_ok=True)
    world.write(folder / "stint-gateway",
                TAKEN_OVER.format(requests=[each for each, _ in cases], output=output), 0o755)

    process = world.spawn(folder / "stint", "run", "--", "sh", "-c", "curl -s https://docs.test & read done")
    wait_until(output.exists, "the gateway's questions")
    world.finish(process)
    assert json.loads(output.read_text()) == [keys for _, keys in cases]
