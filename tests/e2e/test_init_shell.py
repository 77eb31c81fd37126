"""`stint init shell`: shims, their undoing, and what `stint scan` says of agents."""

import json
import os

import pytest

from harness.manual import examples, follow, put_stint_on_path

INSTALL, UNDO = examples("getting-started.md", "Agents that start wrapped")
AGENT = '#!/bin/sh\necho "${DUMMY_SECRET:-wrapped}" "$@"\n[ "$1" != again ] || claude inner\nexit 7\n'
GENERATOR = "/usr/lib/systemd/user-environment-generators/30-systemd-environment-d-generator"


@pytest.fixture(autouse=True)
def agent(world):
    world.env.update(
        PATH=f"{world.home}/bin:{world.env['PATH']}", DUMMY_SECRET="unwrapped", SHELL="/bin/bash"
    )
    put_stint_on_path(world)
    return world.write("bin/claude", AGENT, 0o755)


def with_shims(world):
    return {"PATH": f"{world.state}/shims:{world.env['PATH']}"}


def files(world):
    return {
        path: (path.read_bytes(), path.stat().st_mode, path.is_symlink())
        for path in world.home.rglob("*")
        if path.is_file()
    }


def unwrapped(world, env=None):
    findings = json.loads(world.stint("scan", "--json", env=env).stdout)
    return [finding["name"] for finding in findings if finding["kind"] == "agent"]


@pytest.mark.parametrize(
    "shell, flag, file, line",
    [
        ("bash", "-ic", ".bashrc", 'PATH=~/bin:"$PATH"'),
        ("bash", "-lc", ".bash_profile", "PATH=~/bin:/usr/bin"),
        ("sh", "-lc", ".profile", "PATH=~/bin:/usr/bin"),
        ("zsh", "-c", ".zshrc", ""),
        ("zsh", "-ic", ".zshrc", "path=(~/bin $path)"),
        ("fish", "-c", ".config/fish/config.fish", "set -gx PATH ~/bin $PATH"),
    ],
)
def test_an_agent_starts_wrapped_from_a_shell_and_its_scripts(world, shell, flag, file, line):
    world.env.update(SHELL=f"/bin/{shell}", XDG_STATE_HOME=f"{world.home}/it's my state")
    world.write(file, line)
    world.write(".zshenv", "skip_global_compinit=1\n")
    start = [shell, flag, "sh -c \"claude 'two words'\""]
    assert world.outside(*start, start_new_session=True).stdout == "unwrapped two words\n"
    follow(world, INSTALL)
    done = world.outside(*start, start_new_session=True)
    assert (done.stdout, done.returncode) == ("wrapped two words\n", 7)


def test_a_desktop_session_gets_the_shims(world):
    world.env["XDG_STATE_HOME"] = f"{world.home}/it's my state"
    follow(world, INSTALL)
    done = world.outside("sh", "-c", f'eval "$({GENERATOR})"; PATH=$PATH:~/bin; claude')
    assert done.stdout == "wrapped\n"


@pytest.mark.parametrize("start", [["claude"], ["stint", "run", "--", "claude"]])
def test_inside_the_name_leads_to_the_agent_itself(world, start):
    follow(world, INSTALL)
    assert world.outside(*start, "again", env=with_shims(world)).stdout == "wrapped again\nwrapped inner\n"
    (record,) = world.log("run.start")
    assert record["command"] == ["claude", "again"]


def test_no_sandbox_can_change_a_shim(world):
    follow(world, INSTALL)
    shim = world.state / "shims/claude"
    before = shim.read_text()
    assert "stint's state" in world.run("true", flags=["--write", shim.parent]).stderr
    world.sh(f"mkdir -p {shim.parent} && echo planted >{shim}", env=with_shims(world))
    assert shim.read_text() == before


def test_undo_restores_every_file_exactly(world):
    world.write(".bashrc", "alias a=b", 0o640)
    world.write(".zshrc", "")
    (world.home / ".bash_profile").symlink_to(world.write("dotfiles/profile", b"# caf\xe9\r\n"))
    before = files(world)
    follow(world, INSTALL)
    once = files(world)
    assert all(once[path] != before[path] for path in before if path.name != "claude")
    assert "changed" not in follow(world, INSTALL).stdout and files(world) == once
    follow(world, UNDO)
    assert files(world) == before
    assert "There were no shims" in follow(world, UNDO).stdout


def test_lines_added_since_are_kept(world):
    profile = world.write(".profile", "first")
    follow(world, INSTALL)
    world.write(profile, profile.read_text() + "later\n")
    follow(world, UNDO)
    assert profile.read_text() == "first\nlater\n"


def test_an_edited_block_is_left_alone(world):
    follow(world, INSTALL)
    profile = world.home / ".profile"
    world.write(profile, edited := profile.read_text().replace("case", "mine\ncase"))
    done = world.stint("init", "shell", "--undo")
    assert done.returncode == 1 and "have been edited since" in done.stderr
    assert profile.read_text() == edited and not (world.home / ".bashrc").exists()


def test_for_a_file_that_cannot_be_written_it_gives_the_line(world):
    world.write(".bashrc", "# Generated.\n", 0o444)
    done = world.stint("init", "shell")
    assert done.returncode == 1 and "it needs this line at its end: case $PATH" in done.stderr
    assert (world.home / ".bashrc").read_text() == "# Generated.\n" and (world.home / ".profile").exists()


def test_any_command_can_be_named(world, agent):
    agent.rename(agent.with_name("other-agent"))
    assert "no agent" in world.stint("init", "shell").stderr
    for name in ("../x", "stint", "a b", "."):
        assert world.stint("init", "shell", name).returncode == 2
    assert not (world.home / ".profile").exists()
    world.stint("init", "shell", "other-agent", check=True)
    assert world.outside("other-agent", env=with_shims(world)).stdout == "wrapped\n"


def test_scan_lists_the_agents_that_still_start_unwrapped(world, agent):
    assert unwrapped(world) == [str(agent)]
    follow(world, INSTALL)
    assert unwrapped(world, with_shims(world)) == []
    assert unwrapped(world, {"PATH": f"{world.env['PATH']}:{world.state}/shims"}) == [str(agent)]
    later = world.write("bin/codex", AGENT, 0o755)
    bundled = world.write(".vscode/extensions/anthropic.claude-code-2.1.0/package.json", "{}").parent
    assert unwrapped(world, with_shims(world)) == [str(later), str(bundled)]


def test_managed_settings_keep_what_they_hold(world):
    root = world.root / "image"
    theirs = {"hooks": {"BeforeAgent": [{"hooks": [{"type": "command", "command": "true"}]}]}, "ui": {}}
    gemini = world.write(root / "etc/gemini-cli/settings.json", json.dumps(theirs))
    codex = world.write(root / "etc/codex/requirements.toml", 'allowed_sandbox_modes = ["read-only"]\n')
    command = ["init", "shell", "--managed", "--root", root]
    world.stint(*command, check=True, preexec_fn=lambda: os.umask(0o077))
    assert "nothing to change" in world.stint(*command, check=True).stdout
    assert len(json.loads(gemini.read_text())["hooks"]["BeforeAgent"]) == 2
    claude = root / "etc/claude-code/managed-settings.d/stint.json"
    assert claude.stat().st_mode & 0o777 == 0o644

    hook = json.loads(claude.read_text())["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    assert world.outside("sh", "-c", hook, env={"STINT_RUN": "1"}).returncode == 2
    world.sh(hook, check=True)

    world.stint(*command, "--undo", check=True)
    assert json.loads(gemini.read_text()) == theirs and not claude.exists()
    assert codex.read_text() == 'allowed_sandbox_modes = ["read-only"]\n'
    world.write(gemini, "// Ours.\n{}")
    assert "left alone" in world.stint(*command).stderr and gemini.read_text() == "// Ours.\n{}"
