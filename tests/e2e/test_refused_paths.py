"""A workspace or a path that would expose what stint depends on is refused before anything runs."""

import shutil

import pytest

from harness import BIN


def refusal(done):
    assert (done.returncode, done.stdout) == (125, ""), done.stderr
    return done.stderr


@pytest.fixture
def places(world, repo):
    world.key_file = world.write("keys/app.pem", world.key_file.read_text(), 0o600)
    world.policy_file.with_name("app.pem").unlink()
    world.policy_file.write_text(
        world.policy_file.read_text().replace(".config/stint/app.pem", "keys/app.pem")
    )
    world.env["XDG_RUNTIME_DIR"] = str(world.write("../runtime/x", "").parent.resolve())
    world.run("true", check=True)
    return {
        "your home": world.home,
        "the policy": world.policy_file.parent.parent,
        "a key": world.key_file.parent,
        "stint's state": world.state / "workspaces",
        "stint's runtime folder": world.root / "runtime",
        "stint's programs": BIN,
    }


WHAT = ["your home", "the policy", "a key", "stint's state", "stint's runtime folder", "stint's programs"]


@pytest.mark.parametrize("what", WHAT)
def test_as_the_workspace_or_a_write_path(world, places, what):
    assert f"could change {what}" in refusal(world.run("echo", flags=["--write", places[what]]))
    assert f"could change {what}" in refusal(world.run("echo", cwd=places[what]))


@pytest.mark.parametrize("what", ["a key", "stint's state", "stint's runtime folder"])
def test_as_a_read_path(world, places, what):
    assert f"could read {what}" in refusal(world.run("echo", flags=["--read", places[what]]))


def test_the_policy_and_the_programs_may_be_read(world, places):
    world.run("cat", world.policy_file, flags=["--read", places["the policy"], "--read", BIN], check=True)


def test_a_link_does_not_disguise_a_path(world, places):
    (world.home / "harmless").symlink_to(places["a key"])
    assert "could read a key" in refusal(world.run("echo", flags=["--read", "~/harmless"]))
    assert "could read" in refusal(world.run("echo", flags=["--read", "~"]))


def test_a_policy_that_is_reached_through_the_workspace(world):
    real = world.write("elsewhere/policy.yaml", "version: 1\n")
    (world.workspace / "hop").symlink_to(real.parent)
    assert "could change the policy" in refusal(world.run("echo", flags=["--config", "hop/policy.yaml"]))
    world.run("echo", flags=["--config", real], check=True)


def test_the_place_of_an_absent_policy(world):
    folder = world.write(".config/x", "").parent
    assert "could change the policy" in refusal(world.run("echo", flags=["--write", folder]))


def test_a_log_in_the_workspace(world):
    world.policy(audit={"path": world.workspace / "audit.jsonl"})
    assert "could change the log" in refusal(world.run("echo"))


@pytest.mark.parametrize("path", ["/", "/proc", "/proc/1", "/run", "/tmp", "/dev"])
def test_folders_that_the_sandbox_has_its_own_of(world, path):
    assert "it would expose the host's own" in refusal(world.run("echo", flags=["--read", path]))


def test_a_link_planted_in_one_run_widens_no_later_one(world):
    world.write("private/notes", "dummy")
    (world.workspace / "data").mkdir()
    world.sh("rmdir data && ln -s ~/private data", flags=["--read", "data"], check=True)
    assert "which a sandbox could have made" in refusal(
        world.run("cat", "data/notes", flags=["--read", "data"])
    )


def test_an_installation_works_wherever_it_is_moved(world):
    shutil.copytree(BIN.parent, world.root / "moved")
    assert world.outside(world.root / "moved/bin/stint", "run", "echo", "ran").stdout == "ran\n"


def test_the_link_by_which_stint_was_started(world):
    folder = world.write("bin/other", "").parent
    (folder / "stint").symlink_to(BIN / "stint")
    done = world.outside(folder / "stint", "run", "--write", folder, "echo")
    assert "could change stint's programs" in refusal(done)


@pytest.mark.parametrize("command", ["cat ~/keys/app.pem", "dd if=~/keys/app.pem"])
def test_a_key_that_a_command_names(world, forge, repo, command):
    key = world.write("keys/app.pem", forge.key_pem, 0o700)
    world.use_forge(forge, provider={"key": f"command:{command}"})
    assert "could read what a key's command uses" in refusal(world.run("echo", flags=["--read", key.parent]))
