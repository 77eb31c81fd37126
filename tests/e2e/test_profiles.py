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


@pytest.mark.parametrize(
    "name, target", [("pgpass", ".pgpass"), ("config", ".kube/config"), ("vendor", ".vendor")]
)
def test_a_link_in_a_skill_leads_nowhere_else(world, name, target):
    world.write(f"{target}/file" if name == "vendor" else target, SECRET)
    skill = world.write(".claude/skills/db/SKILL.md", "own-page").parent
    (skill / name).symlink_to(world.home / target)
    (skill / "README.md").symlink_to("SKILL.md")
    (skill / "stowed").symlink_to(world.write("dotfiles/skills/db/stowed", "stowed-page"))
    assert SECRET in world.outside("grep", "-R", "", skill).stdout
    seen = everything_in_the_home(world, "claude").stdout
    assert SECRET not in seen and seen.count("own-page") == 2 and "stowed-page" in seen


def test_hooks_and_instructions_arrive_whole(world):
    files = {
        ".claude/hooks/guard": '#!/bin/sh\ngrep -q -- "-----BEGIN RSA PRIVATE KEY-----" "$1"\nexit 2\n',
        ".claude/CLAUDE.md": "NEVER COMMIT A PRIVATE KEY.\nUse Basic authentication only over TLS.\n",
        ".config/git/ignore": "# Basic configuration files\n.idea/\n",
    }
    for path, text in files.items():
        world.write(path, text)
    world.write(".claude/skills/a/config.json", json.dumps({"api_key": SECRET}))
    done = world.sh(f"cd; cat {' '.join(files)} .claude/skills/a/config.json", flags=["--profile", "claude"])
    assert done.stdout == "".join(files.values()) + "{}"
    assert done.stderr.count("took what looks like a secret out") == 1


RANDOM = "q7Zr2mX9k4Lw8Tb3Vn6Yd1"


@pytest.mark.parametrize("profile, path", [("claude", ".claude.json"), ("gemini", ".gemini/settings.json")])
@pytest.mark.parametrize(
    "server",
    [
        {"command": "npx", "args": [f"Server=db;User Id=sa;Password={SECRET}"]},
        {"command": "npx", "args": ["--config", json.dumps({"apiKey": SECRET})]},
        {"command": "npx", "args": ["--header", f"X-API-Key:{SECRET}"]},
        {"command": "npx", "args": ["server", RANDOM]},
        {"url": f"https://mcp.example.test/s/{RANDOM}/mcp"},
    ],
)
def test_a_secret_in_a_servers_arguments_or_url_stays_out(world, profile, path, server):
    sound = {"command": "npx", "args": ["-y", "@acme/server-github@2025.4.8", "--port", "3000"]}
    world.write(path, json.dumps({"mcpServers": {"leaky": server, "sound": sound}}))
    done = everything_in_the_home(world, profile)
    assert SECRET not in done.stdout and RANDOM not in done.stdout and "server-github@2025.4.8" in done.stdout
    assert "leaky will fail: a secret was taken out" in done.stderr and "sound" not in done.stderr


def test_privacy_settings_stay_and_what_is_left_out_is_named(world):
    allow = [f"Bash(curl -u admin:{SECRET} a.test)", f"Bash(mysql -p{SECRET})", "Bash(npm run test:*)"]
    settings = {"env": {"DISABLE_TELEMETRY": "1", "ODD": SECRET}, "permissions": {"allow": allow}}
    world.write(".claude/settings.json", json.dumps(settings))
    done = world.sh("cat ~/.claude/settings.json", flags=["--profile", "claude"])
    assert json.loads(done.stdout) == {"env": {"DISABLE_TELEMETRY": "1"}, "permissions": {"allow": allow[2:]}}
    assert "left env.ODD out" in done.stderr


def test_the_end_of_a_keys_stand_in_is_the_same_in_every_run(world):
    """By that, Claude Code knows that it need not ask about the key again."""
    ask = {"flags": ["--profile", "claude"], "env": {"ANTHROPIC_API_KEY": SECRET}}
    first, second = (world.run("printenv", "ANTHROPIC_API_KEY", **ask).stdout.strip() for _ in range(2))
    assert first != second and first[-20:] == second[-20:]
