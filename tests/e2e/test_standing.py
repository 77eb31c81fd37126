"""`stint broker` and `stint init git`: the helper with no sandbox."""

import os
import resource
import shutil
import signal
import socket
from pathlib import Path

import pytest

from harness import BIN, wait_until
from harness.manual import examples, follow
from harness.person import Person
from harness.processes import descendants_named
from harness.standing import Standing, read_until
from harness.tools import BWRAP
from standins.forge import Forge

UNITS = BIN.parent / "lib/systemd/user"
NEXT_HELPER = '!f() { echo "$1" >>~/asked; echo username=me; echo password=from-the-next; }; f'


@pytest.fixture
def forge():
    with Forge("github.com") as running:
        yield running


@pytest.fixture
def standing(world, forge):
    world.use_forge(forge)
    forge.add_repo("acme/api")
    with Standing(world, forge) as made:
        yield made


def by_hand(world):
    follow(world, examples("helper.md", "git's settings")[1])


def fill(standing, name, host=None):
    return standing.git("credential", "fill", input=standing.request(name, host))


def test_plain_git_gets_a_token_for_each_repository_and_all_are_revoked(world, forge, standing):
    web = forge.add_repo("acme/web")
    by_hand(world)
    broker = standing.start()
    assert standing.socket.stat().st_mode & 0o777 == 0o600 and forge.requests == []
    standing.git("clone", "-q", web.url, ".", check=True)
    world.git("commit", "--allow-empty", "-m", "work")
    standing.git("push", "-q", "origin", "HEAD:refs/heads/work", check=True)
    standing.git("ls-remote", "https://github.com/Acme/API", check=True)
    assert [(t.repositories, t.revoked) for t in forge.tokens] == [
        (["acme/web"], False),
        (["acme/api"], False),
    ]

    done = standing.stop(broker)
    assert done.returncode == 0 and "issued 2 tokens, revoked 2" in done.stderr
    assert all(token.revoked for token in forge.tokens) and not standing.socket.exists()
    records = [record for record in world.log() if not record["event"].startswith("log.")]
    assert [record["event"] for record in records] == [
        "run.start",
        *["issue"] * 2,
        *["revoke"] * 2,
        "run.end",
    ]
    assert len({record["run"] for record in records}) == 1 and records[1]["requester"]["uid"] == os.getuid()
    world.stint("log", "verify", check=True)
    assert "acme/web" in world.stint("report", check=True).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_it_revokes_however_it_is_stopped_and_can_start_again(world, forge, standing, number):
    broker = standing.start()
    standing.ask("acme/api")
    broker.send_signal(number)
    world.finish(broker)
    assert forge.tokens[0].revoked and "cannot reach a broker" in standing.ask("acme/api").stderr
    standing.start()
    assert "password=" in standing.ask("acme/api").stdout


def test_it_can_be_held_to_a_repository(world, forge, standing):
    forge.add_repo("acme/web")
    forge.add_repo("partner/lib")
    world.use_forge(forge, also_read=["partner/lib"])
    standing.start("--repo", "acme/api")
    done = standing.ask("acme/web")
    assert done.stdout == "quit=1\n" and "held to github.com/acme/api" in done.stderr and forge.tokens == []
    assert world.log("deny")[0]["repo"] == "acme/web"
    assert all("password=" in standing.ask(name).stdout for name in ("acme/api", "partner/lib"))
    assert [token.permissions["contents"] for token in forge.tokens] == ["write", "read"]
    assert "must say" in world.stint("broker", "--repo", "other/api").stderr


def test_only_grants_that_deliver_a_token_are_served(world, forge, standing):
    for name in ("acme/payroll", "partner/lib", "partner/secret"):
        forge.add_repo(name)
    write = {"provider": "github", "permissions": {"contents": "write"}}
    world.policy(
        owner="platform@example.test",
        grants=[
            {**write, "repos": ["acme/payroll"], "also_read": ["partner/secret"]},
            {**write, "repos": ["acme/*"], "deliver": "token", "also_read": ["partner/lib"]},
        ],
    )
    standing.start()
    assert "not serving" in standing.greeting and "grants[0]" in standing.greeting
    for name, words in ("acme/payroll", "keeps its token outside"), ("partner/secret", "no grant"):
        done = standing.ask(name)
        assert done.stdout == "quit=1\n" and words in done.stderr and "platform@example.test" in done.stderr
    assert forge.requests == []
    standing.ask("partner/lib")
    assert forge.tokens[0].permissions["contents"] == "read"


def test_with_no_such_grant_it_says_what_to_write(world, forge, standing):
    world.use_forge(forge, deliver=None)
    for command in (["broker"], ["init", "git"]):
        done = world.stint(*command)
        assert done.returncode == 1 and 'add "deliver: token"' in done.stderr
    assert not standing.socket.exists() and not (world.home / ".gitconfig").exists()


def test_gits_next_helper_answers_for_other_hosts_only(world, standing):
    by_hand(world)
    world.git("config", "--global", "--add", "credential.helper", NEXT_HELPER)
    standing.start()
    done = fill(standing, "acme/api", "other.test")
    assert "password=from-the-next" in done.stdout and done.stderr == "" and world.log("deny") == []
    assert (
        "from-the-next"
        in standing.git("credential", "fill", input="protocol=smtp\nhost=mail.test\n\n").stdout
    )
    done = fill(standing, "other/api")
    assert done.returncode != 0 and "from-the-next" not in done.stdout


def test_a_grant_for_the_services_callers_is_not_served(world, forge, standing):
    world.use_forge(forge, who={"issuer": "https://issuer.test", "subject": "job"})
    assert 'add "deliver: token"' in world.stint("broker").stderr


def test_it_does_nothing_but_lend_to_git(world, standing):
    standing.start()
    for operation in ("git.sign", "aws.process", "hosts.reload"):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(standing.socket))
            client.sendall(f"version=1\nop={operation}\n\n".encode())
            assert b"operation is unknown" in client.recv(999)


def test_no_sandbox_can_borrow_from_it(world, forge, standing):
    """The socket appears after the launch, in a folder that the run was told to show, so nothing hides it."""
    path = standing.runtime / "shown/broker.sock"
    path.parent.mkdir()
    world.policy(sandbox={"nested": True})
    session = world.session(["--read", path.parent, "--read", shutil.which(BWRAP)])
    standing.start("--socket", path)
    ask = f"git-credential-stint --socket {path} get <<E\n{standing.request('acme/api')}E"
    nested = f"{BWRAP} --dev-bind / / --unshare-pid {ask}"
    for script in (ask, nested):
        assert "lends nothing to a sandbox" in session.sh(script).stdout
    assert forge.tokens == [] and [record["what"] for record in world.log("deny")] == ["peer"] * 2
    assert "password=" in world.outside("sh", "-c", nested).stdout


def test_no_run_can_show_the_usual_socket(world, standing):
    standing.start()
    assert "runtime folder" in world.run("true", flags=["--read", standing.socket.parent]).stderr
    assert world.run("test", "-e", standing.socket).returncode == 1


def test_a_socket_needs_a_safe_place(world, standing):
    def refusal(path):
        done = world.stint("broker", "--socket", path)
        assert done.returncode == 1
        return done.stderr

    (written := standing.runtime / "written").mkdir()
    world.run("true", flags=["--write", written], check=True)
    assert "a sandbox has been able to write" in refusal(written / "s")
    (shared := standing.runtime / "shared").mkdir()
    shared.chmod(0o1777)
    assert "another user could replace" in refusal(shared / "s")
    file = world.write(standing.runtime / "notes", "mine")
    assert "not a socket" in refusal(file) and file.read_text() == "mine"
    assert "at most 107 bytes" in refusal(standing.runtime / ("x" * 100))
    standing.start()
    assert "listens on" in refusal(standing.socket) and "password=" in standing.ask("acme/api").stdout


def test_a_mint_that_needs_confirming_waits_for_a_person(world, forge, standing):
    world.policy(approve={"confirm": ["mint"]})
    person = Person(world)
    standing.start()
    forge.add_repo("acme/web")
    for name, answer, lends in ("acme/api", "--no", False), ("acme/web", "--once", True):
        helper = world.spawn(BIN / "git-credential-stint", "get")
        helper.stdin.write(standing.request(name))
        helper.stdin.flush()
        person.next()
        assert forge.tokens == []
        person.answer(answer)
        assert ("password=" in world.finish(helper).stdout) == lends


def test_ps_and_revoke_reach_it(world, forge, standing):
    standing.start()
    standing.ask("acme/api")
    assert "acme/api" in world.stint("ps", check=True).stdout
    world.stint("revoke", "--all", check=True)
    forge.add_repo("acme/web")
    assert [standing.ask(name).stdout for name in ("acme/api", "acme/web")] == ["quit=1\n"] * 2
    assert [token.revoked for token in forge.tokens] == [True]


def test_the_manuals_set_up_with_the_unit(world, forge, standing):
    """systemd-socket-activate plays the service manager, with the unit's own lines."""
    network = f"network: {{ca_file: {forge.ca_file}, proxy: '{forge.client_env['https_proxy']}'}}\n"
    world.write(world.policy_file, examples("helper.md", "Set-up", "yaml")[0] + network)
    unit = dict(
        line.split("=", 1)
        for file in UNITS.iterdir()
        for line in file.read_text().splitlines()
        if "=" in line
    )
    path = unit["ListenStream"].replace("%t", str(standing.runtime))
    program, *words = unit["ExecStart"].split()
    assert (path, program) == (str(standing.socket), '"/usr/local/bin/stint"')
    (standing.runtime / "stint").mkdir(int(unit["DirectoryMode"], 8))
    manager = world.spawn(
        "systemd-socket-activate", "-l", path, "-E", "XDG_RUNTIME_DIR", BIN / "stint", *words
    )
    read_until(manager.stderr, "Listening on")
    assert world.log() == []

    script = examples("helper.md", "Set-up")[0]
    follow(world, f'systemctl() {{ test -f "{UNITS}/$4"; }}\n{script}', env=forge.client_env)
    assert (world.workspace / "api/.git").exists()
    assert standing.stop(manager).returncode == 0 and forge.tokens[0].revoked and standing.socket.exists()


def test_systemd_accepts_the_units(world, standing):
    for file in UNITS.iterdir():
        world.write(f"units/{file.name}", file.read_text().replace("/usr/local/bin", str(BIN)))
    done = world.outside("systemd-analyze", "--user", "verify", *(world.home / "units").iterdir(), check=True)
    assert "stint-broker" not in done.stderr


def test_a_passed_socket_of_the_wrong_kind_is_refused(world, standing):
    script = f"LISTEN_FDS=1 LISTEN_PID=$$ exec {BIN}/stint broker 3</dev/null"
    assert "one listening Unix socket" in world.outside("sh", "-c", script).stderr


def test_init_git_goes_before_other_helpers_and_can_be_undone(world, forge, standing):
    world.git("config", "--global", "credential.helper", NEXT_HELPER)
    config = world.home / ".gitconfig"
    before = config.read_text()
    path = standing.runtime / "it's here/s"
    assert "Next: stint broker --socket" in world.stint("init", "git", "--socket", path, check=True).stdout
    standing.start("--socket", path)
    standing.git("ls-remote", "https://github.com/acme/api", check=True)
    assert not (world.home / "asked").exists()
    assert "from-the-next" in fill(standing, "acme/api", "other.test").stdout
    assert len(forge.tokens) == 1
    world.run("git", "ls-remote", "https://github.com/acme/api", flags=["--repo", "acme/api"], check=True)
    assert len(forge.tokens) == 2

    world.git("config", "--global", "user.name", "Added Since")
    world.stint("init", "git", "--undo", check=True)
    assert config.read_text() == before + "[user]\n\tname = Added Since\n"


def test_init_git_for_one_owner(world, standing):
    config = world.write(".config/git/config", "")
    world.git("config", "--global", "credential.helper", NEXT_HELPER)
    before = config.read_text()
    narrow, undo = examples("helper.md", "git's settings")[0].splitlines()
    follow(world, narrow)
    standing.start()
    assert "password=ghs_" in fill(standing, "acme/api").stdout
    assert "from-the-next" in fill(standing, "acme-2/api").stdout
    assert world.stint("init", "git", "other.test/acme").returncode == 1
    follow(world, undo)
    assert config.read_text() == before and not (world.home / ".gitconfig").exists()


def test_out_of_descriptors_it_rests_and_then_answers_again(world, forge, standing):
    def serves(pid):
        return b"\0run\0" in Path(f"/proc/{pid}/cmdline").read_bytes()

    by_hand(world)
    launcher = standing.start()
    [broker] = [pid for pid in descendants_named(launcher.pid, "stint-broker") if serves(pid)]
    standing.git("ls-remote", "https://github.com/acme/api", check=True)

    def sleeps():
        return Path(f"/proc/{broker}/stat").read_text().rpartition(") ")[2].startswith("S")

    usual = resource.prlimit(broker, resource.RLIMIT_NOFILE)
    resource.prlimit(broker, resource.RLIMIT_NOFILE, (3, usual[1]))
    with socket.socket(socket.AF_UNIX) as waiting:
        waiting.connect(str(standing.socket))
        wait_until(sleeps, "the broker to rest")
    resource.prlimit(broker, resource.RLIMIT_NOFILE, usual)
    standing.git("ls-remote", "https://github.com/acme/api", check=True)
