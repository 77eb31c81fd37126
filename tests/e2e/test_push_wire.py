"""Pushes and requests that no stock client would write, sent with curl from inside."""

import gzip
import hashlib
import json
import struct
import zlib

import pytest

from harness.clients import bare

NONE = "0" * 40
CAPABILITIES = "\0report-status"
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


@pytest.fixture
def repo(world, forge):
    world.use_forge(forge, deliver=None)
    made = world.checkout(forge)
    made.commit({"theirs": "1"}, branch="theirs")
    return made


def packets(*lines):
    return b"".join(b"%04x%b" % (len(line.encode()) + 4, line.encode()) for line in lines) + b"0000"


def commit(*parents, message="forged"):
    lines = [f"tree {EMPTY_TREE}", *(f"parent {each}" for each in parents),
             "author A <a@example.test> 0 +0000", "committer A <a@example.test> 0 +0000", "", message, ""]
    data = "\n".join(lines).encode()
    return hashlib.sha1(b"commit %d\0%b" % (len(data), data)).hexdigest(), data


def pack(*commits):
    body = b"PACK" + struct.pack(">II", 2, len(commits) + 1)
    for data in commits:
        body += bytes([0x90 | len(data) & 15, len(data) >> 4]) + zlib.compress(data)
    body += b"\x20" + zlib.compress(b"")
    return body + hashlib.sha1(body).digest()


def post(world, repo, body, flags=""):
    name = hashlib.sha1(body).hexdigest()
    world.write(world.workspace / name, body)
    return (f"curl -sS -u x:$GH_ENTERPRISE_TOKEN {repo.url}/git-receive-pack --data-binary @{name} {flags} "
            "-H Content-Type:application/x-git-receive-pack-request")


def test_forms_that_a_lenient_server_accepts_do_not_get_past(world, forge, repo):
    main, theirs = repo.ref("main"), repo.ref("theirs")
    fine = f"{NONE} {main} refs/heads/fine{CAPABILITIES}"
    delete = f"{theirs} {NONE} refs/heads/theirs"
    posing, posing_data = commit(message=f"parent {theirs}")
    child_data = commit(theirs)[1]
    cases = [
        (packets(fine, delete) + pack(), "", "push.delete"),
        (packets(fine, delete + "\0quiet") + pack(), "", "push.malformed"),
        (packets(fine, f"shallow {main}", delete) + pack(), "", "push.malformed"),
        (packets(delete + CAPABILITIES)[:-4] + b"0001", "", "push.malformed"),
        (gzip.compress(packets(delete + CAPABILITIES)), "-H Content-Encoding:gzip", "push.malformed"),
        (packets(f"{'1' * 40} {NONE} refs/heads/theirs{CAPABILITIES}"), "", "push.delete"),
        (packets(f"{theirs} {posing} refs/heads/theirs{CAPABILITIES}") + pack(posing_data, child_data), "",
         "push.force"),
        (packets(delete), "", "push.delete"),
    ]
    scripts = [(post(world, repo, body, flags), rule) for body, flags, rule in cases]
    session = world.session()
    for script, rule in scripts:
        assert rule in session.sh(script).stdout, script
    session.end()
    assert forge.requests_to("git-receive-pack") == []

    for script, _ in scripts:
        bare(world, forge, script)
        assert repo.ref("theirs") != theirs, script
        repo.git("update-ref", "refs/heads/theirs", theirs)


def test_signed_pushes_and_push_options_are_neither_offered_nor_taken(world, forge, repo):
    repo.git("config", "receive.advertisePushOptions", "true")
    repo.git("config", "receive.certNonceSeed", "dummy")
    command = f"{NONE} {repo.ref('main')} refs/heads/fine"
    url = f"{repo.url}/info/refs?service=git-receive-pack"
    listing = f"curl -sS -u x:$GH_ENTERPRISE_TOKEN '{url}' | tr -d '\\0'"
    assert "push-cert" in bare(world, forge, listing).stdout
    assert "push-options" in bare(world, forge, listing).stdout
    done = world.sh("; ".join([
        listing,
        post(world, repo, packets(command + CAPABILITIES + " push-options") + packets("ci.skip") + pack()),
        post(world, repo,
             packets("push-cert" + CAPABILITIES, "certificate version 0.1\n", "\n", command + "\n")),
    ]))
    assert "refs/heads/theirs" in done.stdout and "push-cert" not in done.stdout
    assert "push-options" not in done.stdout
    assert done.stdout.count("push.malformed") == 2


def test_a_creation_that_the_forge_refused_does_not_make_a_branch_ones_own(world, repo):
    claim = packets(f"{NONE} {repo.ref('theirs')} refs/heads/theirs{CAPABILITIES}") + pack()
    done = world.sh(f"{post(world, repo, claim)}; git push origin :theirs")
    assert "ng refs/heads/theirs" in done.stdout and "push.delete" in done.stderr


def test_an_lfs_upload_needs_the_forges_word_for_this_run(world, forge, repo):
    world.use_forge(forge, deliver=None, permissions=None)
    oid = hashlib.sha256(b"loot").hexdigest()
    batch = f"curl -sS {repo.url}/info/lfs/objects/batch -d "
    objects = {"objects": [{"oid": oid, "size": 4}]}
    put = (f"curl -sS -X PUT -d loot -H 'Authorization: RemoteAuth dummy-{repo.id}-{oid}' "
           f"https://forge.test/storage/lfs/{repo.id}/objects/{oid}")
    session = world.session()
    upload = json.dumps({"operation": "upload", **objects})
    assert "grant.permissions" in session.sh(f"{batch} '{upload}'").stdout
    twice = json.dumps({"operation": "download", "Operation": "upload", **objects})
    assert '"download"' in session.sh(f"{batch} '{twice}'").stdout
    assert "forge.other-repository" in session.sh(put).stdout and repo.lfs_objects == {}
    session.end()
    bare(world, forge, put, check=True)
    assert repo.lfs_objects == {oid: b"loot"}


CLIENT = r"""
import os, socket, ssl, sys

def start(early):
    plain = socket.create_connection(("127.0.0.1", int(os.environ["https_proxy"].rpartition(":")[2])))
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = ssl.create_default_context().wrap_bio(incoming, outgoing, server_hostname="forge.test")

    def drive(step):
        while True:
            try:
                result = step()
                plain.sendall(outgoing.read())
                return result
            except ssl.SSLWantReadError:
                plain.sendall(outgoing.read())
                incoming.write(plain.recv(65536) or sys.exit("hung up"))

    try:
        tls.do_handshake()
    except ssl.SSLWantReadError:
        plain.sendall(b"CONNECT forge.test:443 HTTP/1.1\r\n\r\n" + (outgoing.read() if early else b""))
    reply = b""
    while not reply.endswith(b"\r\n\r\n"):
        reply += plain.recv(1)
    drive(tls.do_handshake)
    return lambda request: drive(lambda: tls.write(request)), lambda: drive(tls.read)

PUSH = b"POST /acme/api.git/git-receive-pack HTTP/1.1\r\nHost: forge.test\r\n"
READ = b"GET /api/v3/repos/acme/api HTTP/1.1\r\nUser-Agent: test\r\n"
stalled = start(False)
stalled[0](PUSH + b"Content-Length: 100\r\n\r\n00")
for early, request in [
    (False, PUSH + b"Content-Length: 4\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
    (False, READ + b"X: " + b"x" * 70000 + b"\r\n\r\n"),
    (False, b"GET https://other.test/ HTTP/1.1\r\n\r\n"),
    (True, READ + b"\r\n"),
]:
    send, receive = start(early)
    send(request)
    print(receive().split()[1].decode())
"""


def test_a_bad_or_stalled_client_costs_one_connection(world, repo):
    done = world.run("python3", "-c", CLIENT, check=True)
    assert done.stdout.split() == ["400", "431", "400", "200"]
