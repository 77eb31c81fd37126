"""git-credential-stint speaks git's protocol strictly."""

import re
import time

import pytest

from harness import BIN
from harness.tools import SANITIZED

GOOD = "protocol=https\nhost=forge.test\npath=acme/api.git\n"


def ask(world, request, operation="get"):
    return world.run("git-credential-stint", operation, input=request, flags=["--quiet"])


@pytest.mark.parametrize(
    "request_",
    [
        GOOD + "\n",
        GOOD,
        "capability[]=authtype\n"
        + GOOD
        + 'wwwauth[]=Basic\trealm="x"\nwwwauth[]=Bearer\nusername=me\nfuture=1\n\n',
        "protocol=https\nhost=FORGE.test:443\npath=Acme/API\n\n",
        "protocol=https\nhost=forge.test\npath=acme/api.git/info/lfs\n\n",
        GOOD + "\nhost=evil.test\n",
    ],
)
def test_the_answer_is_a_user_a_long_token_and_its_expiry(world, forge, repo, request_):
    began = time.time()
    done = ask(world, request_)
    (token,) = forge.tokens
    match = re.fullmatch(
        rf"username=x-access-token\npassword={token.value}\npassword_expiry_utc=(\d+)\n", done.stdout
    )
    assert match and done.stderr == "" and len(token.value) > 500
    assert began + 1199 <= int(match[1]) <= time.time() + 1201


@pytest.mark.parametrize(
    "request_, reason",
    [
        (
            "protocol=https\nhost=evil.test\rhost=forge.test\npath=acme/api\n\n",
            "line 2 holds a control character",
        ),
        (GOOD.replace("\n", "\r\n"), "line 1 holds a control character"),
        (GOOD + "x=a\0b\n", "line 4 holds a control character"),
        ("protocol=https\nhost=evil.test\nhost=forge.test\npath=acme/api\n\n", "line 3 repeats host"),
        (GOOD + "x=" + "a" * 65533 + "\n\n", "line 4 is longer than 65535 bytes"),
        (GOOD + "nonsense\n", "line 4 is not KEY=VALUE"),
        (GOOD[:-5], "line 3 is cut off"),
        (GOOD + "url=https://evil.test/\n", "url="),
        ("\n", "https only"),
        ("host=forge.test\npath=acme/api\n\n", "https only"),
        (GOOD.replace("https", "http"), "https only"),
        ("protocol=https\npath=acme/api\n\n", "no host or no repository"),
        ("protocol=https\nhost=forge.test\n", "useHttpPath"),
        (GOOD.replace("forge.test", ""), "not those of a repository"),
        (GOOD.replace("forge.test", "forge.test:8443"), "no credential for forge.test:8443/acme/api"),
        (
            GOOD.replace("forge.test", "forge.test.evil.test"),
            "no credential for forge.test.evil.test/acme/api",
        ),
        (GOOD.replace("api.git", "api/../payroll"), "not those of a repository"),
        (GOOD.replace("api.git", "api-v2"), "no credential for forge.test/acme/api-v2"),
    ],
    ids=range(18),
)
def test_anything_else_gets_a_reason_and_quit(world, forge, repo, request_, reason):
    done = ask(world, request_)
    assert done.stdout == "quit=1\n" and reason in done.stderr
    assert forge.requests == []


def test_the_longest_line_that_git_allows_is_read(world, repo):
    assert "password=" in ask(world, GOOD + "x=" + "a" * 65532 + "\n\n").stdout


@pytest.mark.parametrize("operation", ["store", "erase", "capability"])
def test_other_operations_say_nothing(world, forge, repo, operation):
    done = ask(world, GOOD + "username=me\npassword=dummy\n\n", operation)
    assert (done.returncode, done.stdout, done.stderr, forge.requests) == (0, "", "", [])


def test_with_no_broker_it_says_where_it_looked(world):
    done = world.outside(BIN / "git-credential-stint", "--socket", "absent", "get", input=GOOD)
    assert done.stdout == "quit=1\n" and "cannot reach a broker at absent" in done.stderr


def test_it_links_libc_alone(world):
    needed = re.findall(
        r"NEEDED.*\[(\w+)", world.outside("readelf", "-d", BIN / "git-credential-stint", check=True).stdout
    )
    assert set(needed) <= ({"libc", "libasan", "libgcc_s"} if SANITIZED else {"libc"})


def test_git_is_set_up_without_variables_that_agents_drop(world, repo):
    done = world.sh(
        "env; git config --get-all credential.helper; git config credential.useHttpPath",
        env={"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a.b"},
    )
    assert done.stdout.endswith("\n\n/run/stint/bin/git-credential-stint\ntrue\n")
    assert "GIT_TERMINAL_PROMPT=0" in done.stdout
    assert not re.search("^(GIT|STINT)[A-Z_]*(COUNT|KEY|TOKEN|SECRET|CREDENTIAL)", done.stdout, re.M)


def test_a_client_that_misbehaves_costs_one_connection(world, repo):
    world.write(
        world.workspace / "client.py",
        """import os, socket, subprocess
def connect():
    client = socket.socket(socket.AF_UNIX)
    client.connect(os.environ["STINT_SOCKET"])
    return client
idle = [connect() for _ in range(20)]
for request in b"version=9\\nop=git.get\\n\\n", b"version=1\\nop=\\x1b[2J\\n\\n", b"x" * 300000:
    client = connect()
    try:
        client.sendall(request)
    except OSError:
        pass
    print(client.recv(999).decode().split()[0])
subprocess.run(["git", "fetch"], check=True)
""",
    )
    assert world.run("python3", "client.py", check=True).stdout == "status=refused\n" * 3
    assert [record["what"] for record in world.log("deny")] == ["request"] * 3
