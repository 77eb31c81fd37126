"""What a profile opens and carries in, seen from a shell."""

import json

import pytest

from harness.tools import BWRAP

SECRET = "dummy-0b7e44c1"
TOKEN = "ghp_" + "a1B2" * 9


def everything_in_the_home(world, profile):
    return world.sh(
        "find -L ~ -path $PWD -prune -o -type f -exec cat {} +", flags=["--profile", profile], check=True
    )


def test_the_commands_name_chooses_the_profile(world):
    assert (
        "rule: profile claude" in world.stint("explain", "api.anthropic.com", "--", "/opt/bin/claude").stdout
    )
    assert "allowed, for reading only" in world.stint("explain", "pypi.org", "--", "claude").stdout
    for args in (["--", "codex"], ["--", "sh"], ["--profile", "none", "--", "claude"]):
        assert ": refused" in world.stint("explain", "api.anthropic.com", *args).stdout
    assert "choose from " in world.run("true", flags=["--profile", "clade"]).stderr


def test_an_agent_gets_a_stand_in_for_its_own_key_and_nothing_for_anothers(world):
    keys = {"ANTHROPIC_API_KEY": SECRET, "OPENAI_API_KEY": SECRET}
    script = 'echo "${ANTHROPIC_API_KEY-none} ${OPENAI_API_KEY-none}"'
    own, others = world.sh(script, env=keys, flags=["--profile", "claude"]).stdout.split()
    assert own.startswith("stint-stand-in-") and others == "none"
    asked_for = world.sh(script, env=keys, flags=["--profile", "claude", "--env", "ANTHROPIC_API_KEY"])
    assert asked_for.stdout == f"{SECRET} none\n"


def test_aider_is_told_where_its_key_must_be(world):
    world.write(
        ".aider.conf.yml",
        f"model: sonnet\nanthropic-api-key: {SECRET}\napi-key:\n  - gemini={SECRET}\nvim: true\n",
    )
    done = everything_in_the_home(world, "aider")
    assert "model: sonnet\nvim: true\n" in done.stdout and SECRET not in done.stdout
    assert "export its provider's key" in done.stderr
    assert (
        ": allowed"
        in world.stint("explain", "openrouter.ai", "--", "aider", env={"OPENROUTER_API_KEY": SECRET}).stdout
    )
    assert ": refused" in world.stint("explain", "openrouter.ai", "--", "aider").stdout


def test_claudes_settings_skills_and_servers_come_without_their_secrets(world):
    world.write(
        ".claude/settings.json",
        json.dumps(
            {
                "model": "opus",
                "permissions": {"deny": ["Bash(rm:*)"]},
                "env": {"UNLISTED": SECRET},
                "unlisted": SECRET,
            }
        ),
    )
    world.write(
        ".claude.json",
        json.dumps(
            {
                "theme": "dark",
                "primaryApiKey": SECRET,
                "oauthAccount": {"id": SECRET},
                "projects": {
                    str(world.workspace): {"history": [SECRET], "mcpServers": {"local": {"command": "true"}}}
                },
                "mcpServers": {
                    "issues": {"command": "npx", "args": ["server"], "env": {"TRACKER_LOGIN": SECRET}},
                    "flagged": {"command": "npx", "args": ["server", "--api-key", SECRET]},
                    "hosted": {
                        "type": "http",
                        "url": "https://mcp.example.test/",
                        "headers": {"X-Any": SECRET},
                    },
                    "desktop": {"type": "http", "url": "http://localhost:3845/mcp"},
                    "boxed": {"command": "docker"},
                },
            }
        ),
    )
    world.write("dotfiles/review/SKILL.md", f"how-to-review\nuse {TOKEN}\n")
    world.write("dotfiles/review/.env", SECRET)
    (world.home / "dotfiles/review/notes.md").symlink_to(world.write(".aws/credentials", SECRET))
    (world.home / ".claude/skills").mkdir()
    (world.home / ".claude/skills/review").symlink_to("../../dotfiles/review")
    world.write(".claude/projects/other/transcript.jsonl", SECRET)

    done = everything_in_the_home(world, "claude")
    assert SECRET not in done.stdout + done.stderr and TOKEN not in done.stdout
    for kept in ("opus", "Bash(rm:*)", "dark", '"local"', "${TRACKER_LOGIN}", "how-to-review"):
        assert kept in done.stdout
    fixes = {line.split()[4]: line for line in done.stderr.splitlines() if "MCP server" in line}
    assert set(fixes) == {"issues", "flagged", "hosted", "desktop", "boxed"}
    assert "--env TRACKER_LOGIN" in fixes["issues"] and "--host-port 3845" in fixes["desktop"]
    assert "`stint allow mcp.example.test`" in fixes["hosted"]

    mended = world.run(
        "true", flags=["--profile", "claude", "--env", "TRACKER_LOGIN"], env={"TRACKER_LOGIN": SECRET}
    )
    assert "server issues" not in mended.stderr


def test_codexs_settings_come_without_their_secrets_from_wherever_they_are(world):
    world.env["CODEX_HOME"] = str(
        world.write(
            "moved/config.toml",
            f"""model = "o9"
[model_providers.corp]
base_url = "https://llm.example.test"
experimental_bearer_token = "{SECRET}"
[mcp_servers.one]
command = "npx"
env = {{ FIRST = "{SECRET}" }}
[mcp_servers.two]
command = "npx"
[mcp_servers.two.env]
SECOND = "{SECRET}"
""",
        ).parent
    )
    done = everything_in_the_home(world, "codex")
    assert SECRET not in done.stdout and 'model = "o9"' in done.stdout and "[mcp_servers.two]" in done.stdout
    assert "--env FIRST" in done.stderr and "--env SECOND" in done.stderr


def test_a_user_can_write_a_profile(world):
    world.write(".mine/rules.md", "carried")
    file = world.write(
        ".config/stint/profiles/mine.yaml", "version: 1\ncommands: [cat]\ncarry: [.mine/rules.md]\n"
    )
    assert world.run("cat", world.home / ".mine/rules.md").stdout == "carried"
    file.write_text("version: 1\ncommands: [cat]\ncarry: [../x]\n")
    assert f"{file}:3: carry[0]: is not valid" in world.run("cat").stderr


NESTED = [
    "--unshare-all",
    "--ro-bind",
    "/",
    "/",
    "--proc",
    "/proc",
    "--dev",
    "/dev",
    "--tmpfs",
    "/tmp",
    "echo",
    "nested",
]


@pytest.mark.parametrize(
    "how, works", [("default", False), ("policy", True), ("profile", True), ("overruled", False)]
)
def test_a_sandbox_inside_works_only_where_it_is_allowed(world, how, works):
    if how in ("policy", "overruled"):
        world.policy(sandbox={"nested": how == "policy"})
    done = world.run(BWRAP, *NESTED, flags=["--profile", "codex"] if how in ("profile", "overruled") else [])
    assert (done.stdout == "nested\n") == works and (works or "namespace" in done.stderr)
