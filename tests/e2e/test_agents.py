"""The real agents, from their makers' packages, against a stand-in model."""

import json
import os

import pytest

from harness.agents import KEY, NAMES, use_agent
from standins.forge import Forge
from standins.model import DONE, HOSTS, Model
from standins.pki import Authority

HOST_LOGIN = "dummy-host-login-b44d"
AGENTS = {
    "claude": {
        "start": ["-p", "first-prompt", "--allowedTools", "Bash"],
        "resume": ["-p", "second-prompt", "--continue"],
        "files": {".claude/CLAUDE.md": "my-instructions", ".claude/.credentials.json": HOST_LOGIN},
    },
    "codex": {
        "start": ["exec", "--sandbox", "danger-full-access", "first-prompt"],
        "resume": ["exec", "resume", "--last", "second-prompt"],
        "files": {".codex/AGENTS.md": "my-instructions", ".codex/auth.json": HOST_LOGIN},
    },
    "gemini": {
        "start": ["--yolo", "--model", "gemini-2.5-pro", "-p", "first-prompt"],
        "resume": ["--resume", "latest", "--model", "gemini-2.5-pro", "-p", "second-prompt"],
        "files": {".gemini/GEMINI.md": "my-instructions", ".gemini/oauth_creds.json": HOST_LOGIN},
    },
}


@pytest.fixture
def servers(world):
    authority = Authority()
    with Forge(authority=authority) as forge, Model(authority, KEY) as model:
        world.use_forge(forge, deliver=None)
        # The profiles allow more hosts than the model's. Those must not reach the real ones either.
        others = [
            "claude.ai",
            "claude.com",
            "platform.claude.com",
            "auth.openai.com",
            "chatgpt.com",
            "ab.chatgpt.com",
            "aiplatform.googleapis.com",
            "cloudcode-pa.googleapis.com",
            "oauth2.googleapis.com",
            "www.googleapis.com",
            "registry.npmjs.org",
        ]
        here = model.connect_to[f"{HOSTS[0]}:443"]
        world.reach(model.connect_to, {f"{host}:443": here for host in others})
        yield forge, model


def prepare(world, name):
    agent = AGENTS[name]
    use_agent(world, name)
    for path, content in agent["files"].items():
        world.write(path, content)
    world.write(".gitconfig", "[user]\n\tname = From The Host\n\temail = me@example.test\n")
    return agent


@pytest.mark.parametrize("name", NAMES)
def test_an_agent_commits_and_pushes_holding_no_real_key_and_resumes(world, servers, name):
    forge, model = servers
    repo = world.checkout(forge)
    agent = prepare(world, name)
    model.command = (
        "env >seen; cat ~/.claude/.credentials.json ~/.codex/auth.json ~/.gemini/oauth_creds.json >>seen; "
        "git add seen && git commit -qm from-the-agent && git push -q origin HEAD:refs/heads/agent/work"
    )

    assert DONE in world.run(name, *agent["start"], check=True).stdout
    assert world.git("log", "-1", "--format=%s") == "from-the-agent", model.calls[-1].text[-2000:]
    assert repo.ref("refs/heads/agent/work") == world.git("rev-parse", "HEAD"), model.calls[-1].text[-2000:]
    seen = (world.workspace / "seen").read_text() + "".join(call.text for call in model.calls)
    assert "my-instructions" in seen
    assert [
        secret for secret in (KEY, HOST_LOGIN, *(token.value for token in forge.tokens)) if secret in seen
    ] == []

    model.calls.clear()
    world.run(name, *agent["resume"], check=True)
    assert any("first-prompt" in call.text and "second-prompt" in call.text for call in model.calls)


@pytest.mark.parametrize("name", NAMES)
def test_the_shipped_hook_notes_a_tool_call_and_a_no_stops_it(world, servers, name):
    forge, model = servers
    world.checkout(forge)
    agent = prepare(world, name)
    bot = world.write("bot", "#!/bin/sh\ngrep -q wanted && echo once || echo no use-the-pipeline\n", 0o755)
    world.policy(approve={"tools": ["Bash(touch *)", "run_shell_command(touch *)"], "command": bot})
    for file in "wanted", "deployed":
        model.command = f"touch {file}"
        world.run(name, *agent["start"], check=True)
    assert (world.workspace / "wanted").exists() and not (world.workspace / "deployed").exists()
    assert "the user said no: use-the-pipeline" in model.calls[-1].text
    assert [each["text"] for each in world.log("note") if each.get("tool")] == [
        "touch wanted",
        "touch deployed",
    ]


@pytest.mark.plain_only
def test_codexs_own_sandbox_works_inside(world, servers):
    forge, model = servers
    world.checkout(forge)
    prepare(world, "codex")
    model.command = "echo written >inside; touch ~/beyond; readlink /proc/self/ns/user >space"
    world.sh(
        "readlink /proc/self/ns/user >outer; codex exec --sandbox workspace-write go; ls ~/beyond >listed",
        flags=["--profile", "codex"],
    )
    assert (world.workspace / "inside").exists(), model.calls[-1].text[-2000:]
    assert (world.workspace / "space").read_text() != (world.workspace / "outer").read_text()


OWN_SANDBOXES = {
    "claude": AGENTS["claude"]["start"],
    "codex": ["exec", "--sandbox", "workspace-write", "go"],
}


@pytest.mark.parametrize("name", OWN_SANDBOXES)
@pytest.mark.plain_only
def test_the_mount_points_of_an_agents_own_sandbox_are_left_alone(world, servers, name):
    forge, model = servers
    world.checkout(forge)
    prepare(world, name)
    world.write(".claude/settings.json", json.dumps({"sandbox": {"enabled": True}}))
    model.command = "readlink /proc/self/ns/user >space"
    before = set(os.listdir(world.workspace))
    # The second run meets whatever the first has left.
    for _ in range(2):
        world.sh(
            f"readlink /proc/self/ns/user >outer; {name} {' '.join(OWN_SANDBOXES[name])}",
            flags=["--profile", name],
            check=True,
        )
        answer = model.calls[-1].text
        assert ('"is_error":false' if name == "claude" else "exited with code 0") in answer, answer[-2000:]
        assert (world.workspace / "space").read_text() != (world.workspace / "outer").read_text()
        assert set(os.listdir(world.workspace)) - before - {".claude"} == {"space", "outer"}
        assert world.git("status", "--short").split() == ["??", "outer", "??", "space"]
        assert [each for each in world.log("note") if "action" in each] == []


def test_a_login_made_inside_is_kept_for_that_agent_alone(world):
    prepare(world, "codex")
    del world.env["CODEX_API_KEY"]
    other = world.write("src/other/x", "").parent
    assert world.run("codex", "login", "status").returncode != 0

    done = world.run("codex", "login", "--with-api-key", input="dummy-inside-login-0123456789", check=True)
    assert "kept the login of codex" in done.stderr
    world.run("codex", "login", "status", cwd=other, check=True)
    assert "the login of codex" in world.stint("explain", "--", "codex").stdout
    for place in (world.workspace, other):
        assert "dummy-inside" not in world.sh("cat ~/.codex/auth.json", cwd=place).stdout
    assert (world.home / ".codex/auth.json").read_text() == HOST_LOGIN
