"""Commits are signed with the user's key, which stays outside and signs nothing else."""

import pytest

from harness import BIN

COMMIT = "git commit -q --allow-empty -m 'signed inside'"


@pytest.fixture
def ssh_key(world):
    key = world.write(".ssh/note", "").with_name("id_ed25519")
    world.outside("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key, check=True)
    signers = world.write("signers", "test@example.test " + key.with_suffix(".pub").read_text())
    world.write(
        ".gitconfig",
        f'[gpg]\nformat = ssh\n[gpg "ssh"]\nallowedSignersFile = {signers}\n[user]\nsigningKey = {key}\n',
    )
    world.git("init", "-q")
    world.policy(signing={"format": "ssh", "key": "~/.ssh/id_ed25519"})
    return key


def assert_signed_and_recorded(world):
    world.git("verify-commit", "HEAD")
    (record,) = world.log("sign")
    assert (record["subject"], record["tree"]) == ("signed inside", world.git("rev-parse", "HEAD^{tree}"))


def test_with_an_ssh_key(world, ssh_key):
    assert world.sh(f"{COMMIT} && git verify-commit HEAD && ls ~/.ssh").returncode == 2
    assert_signed_and_recorded(world)


def test_with_a_key_that_only_an_ssh_agent_holds(world, ssh_key):
    world.policy(signing={"key": "~/.ssh/id_ed25519.pub"})
    script = f'ssh-add -q {ssh_key} && rm {ssh_key} && {BIN}/stint run -- sh -c "{COMMIT} && ! ssh-add -l"'
    world.outside("ssh-agent", "sh", "-c", script, check=True)
    assert_signed_and_recorded(world)


def test_with_an_openpgp_key(world, tmp_path_factory):
    world.env["GNUPGHOME"] = str(tmp_path_factory.mktemp("gpg"))
    try:
        world.outside(
            "gpg",
            "--batch",
            "--passphrase",
            "",
            "--quick-generate-key",
            "test@example.test",
            "ed25519",
            check=True,
        )
        world.git("init", "-q")
        world.policy(signing={"format": "openpgp", "key": "test@example.test"})
        assert world.sh(f"{COMMIT} && gpg --list-secret-keys", check=True).stdout == ""
        assert_signed_and_recorded(world)
        assert (
            "could read the signing key" in world.run("true", flags=["--read", world.env["GNUPGHOME"]]).stderr
        )
    finally:
        world.outside("gpgconf", "--kill", "gpg-agent")


@pytest.mark.parametrize(
    "attempt",
    [
        "git tag -fs -m release v1 && git cat-file tag v1 | grep -q SIGNATURE",
        "echo 'any text' >/tmp/$$ && $SIGN -Y sign -n file -f $KEY /tmp/$$ && rm /tmp/$$ /tmp/$$.sig",
    ],
)
def test_nothing_but_a_commit_is_signed(world, ssh_key, attempt):
    world.git("commit", "--allow-empty", "-m", "first")
    done = world.sh(f"SIGN=stint-sign KEY=any; {attempt}")
    assert done.returncode != 0 and "only commits are signed" in done.stderr
    assert world.log("sign") == [] and world.log("deny")[0]["what"] == "sign"
    world.outside("sh", "-c", f"SIGN=ssh-keygen KEY={ssh_key}; {attempt}", check=True)


def test_no_record_no_signature(world, ssh_key):
    session = world.session()
    world.log_file.chmod(0o400)
    assert "cannot write the log" in session.sh(COMMIT).stdout
    assert world.outside("git", "rev-parse", "HEAD").returncode != 0


def test_it_is_off_unless_the_policy_turns_it_on(world):
    ask = (
        "import os, socket; s = socket.socket(socket.AF_UNIX); s.connect(os.environ['STINT_SOCKET']); "
        "s.sendall(b'version=1\\nop=git.sign\\npayload=00\\n\\n'); print(s.recv(999))"
    )
    assert "signing is off" in world.run("python3", "-c", ask).stdout


def test_the_key_cannot_be_shown_inside(world, ssh_key):
    assert "could read the signing key" in world.run("true", flags=["--read", "~/.ssh"]).stderr
