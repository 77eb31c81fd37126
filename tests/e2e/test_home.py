"""Toolchains and settings come in without their logins, and the home lasts without being trusted."""

import json

import pytest

SECRET = "dummy-93d2f1aa"


def program(world, path, script="echo ran"):
    return world.write(path, f"#!/bin/sh\n{script}\n", 0o755)


def on_path(world, *folders):
    world.env["PATH"] = ":".join([*(str(world.home / folder) for folder in folders), world.env["PATH"]])


@pytest.mark.parametrize(
    "entry, needs, logins",
    [
        (
            ".nvm/versions/node/v22/bin",
            ".nvm/versions/node/v22/lib/node_modules/x",
            [".nvm/versions/node/v22/etc/npmrc"],
        ),
        (".pyenv/shims", ".pyenv/versions/3.12/lib/x", [".pyenv/versions/3.12/pip.conf", ".pyenv/notes"]),
        (".cargo/bin", ".rustup/toolchains/stable/lib/x", [".cargo/credentials.toml", ".cargo/unlisted"]),
        (".local/share/mise/shims", ".local/share/mise/installs/go/1/x", [".config/mise/config.toml"]),
        (
            ".local/bin",
            ".local/share/uv/python/3.12/x",
            [".local/share/uv/credentials/x", ".local/share/app/login"],
        ),
        (
            "miniforge3/bin",
            "miniforge3/lib/x",
            ["miniforge3/.condarc", "miniforge3/pkgs/urls.txt", "miniforge3/conda-meta/history"],
        ),
        ("sdk/go1.24/bin", "sdk/go1.24/pkg/tool/x", ["sdk/notes"]),
        ("go/bin", "go/bin/x.so", ["go/pkg/mod/private/x", "go/src/work/x"]),
        (
            "tools/odd/bin",
            "tools/odd/share/x",
            [
                "tools/odd/license",
                "tools/odd/ssl/server.key",
                "tools/odd/bin/cache/token.json",
                "tools/odd/bin/unlisted",
                "tools/odd/bin/.private/x",
            ],
        ),
        ("../opt/vendor/bin", "../opt/vendor/lib/x", ["../opt/vendor/etc/login"]),
    ],
)
def test_a_toolchain_runs_read_only_without_the_logins_beside_it(world, entry, needs, logins):
    tool = program(world, f"{entry}/tool", f"cat {world.write(needs, 'ran').resolve()}").resolve()
    read = " ".join(str(world.write(login, f"[env]\nx={SECRET}\n").resolve()) for login in logins)
    on_path(world, entry)
    script = f"tool; cat {read}; echo >>{tool}"
    inside = world.sh(script)
    assert (
        inside.stdout.startswith("ran")
        and SECRET not in inside.stdout
        and "Read-only file system" in inside.stderr
    )
    assert world.outside("sh", "-c", script).stdout.count(SECRET) == len(logins)


def test_linked_programs_and_dotfiles_work_and_dangling_links_do_no_harm(world):
    """As Stow, home-manager and Nix profiles arrange them."""
    program(world, "dotfiles/bin/stowed")
    world.write("dotfiles/secrets.sh", SECRET)
    world.write("dotfiles/git/config", "[user]\n\tname = Linked\n")
    program(world, "../store/abc-profile/bin/profiled")
    program(world, ".local/share/app/versions/2.0")
    for link, target in {
        "bin/stowed": "../dotfiles/bin/stowed",
        "bin/app": "../.local/share/app/current",
        "bin/gone": "nowhere",
        "bin/sneaky": "../dotfiles/secrets.sh",
        ".local/share/app/current": "versions/2.0",
        ".npmrc": "nowhere",
        ".nix-profile": "../store/abc-profile",
        ".config/git": "../dotfiles/git",
    }.items():
        (world.home / link).parent.mkdir(exist_ok=True)
        (world.home / link).symlink_to(target)
    on_path(world, "bin", ".nix-profile/bin", "missing", "")
    done = world.sh("stowed; app; profiled; git config user.name; cat ~/bin/sneaky ~/dotfiles/secrets.sh")
    assert done.stdout == "ran\nran\nran\nLinked\n"


def test_a_home_behind_a_link(world):
    program(world, "bin/tool")
    (world.root / "alias").symlink_to(world.home)
    env = {"HOME": f"{world.root}/alias", "PATH": f"{world.root}/alias/bin:/usr/bin:/bin"}
    assert world.sh("tool && touch ~/cache && echo $HOME", env=env).stdout == f"ran\n{world.home}\n"


def test_a_command_named_by_its_path_is_shown(world):
    assert world.run(program(world, "scripts/once")).stdout == "ran\n"


def test_a_link_that_a_sandbox_planted_on_the_path_shows_nothing(world):
    program(world, "private/tool", f"echo {SECRET}")
    on_path(world, "src/api/.venv/bin")
    world.sh("mkdir .venv && ln -s ~/private .venv/bin", check=True)
    assert SECRET in world.outside("sh", "-c", "tool").stdout
    for place in (world.workspace, world.write("src/other/x", "").parent):
        assert SECRET not in world.sh("tool; cat ~/private/tool", cwd=place).stdout


HARMLESS = [
    "TOKENIZERS_PARALLELISM",
    "MAX_THINKING_TOKENS",
    "KEYTIMEOUT",
    "PYTHON_KEYRING_BACKEND",
    "GIT_AUTHOR_NAME",
    "NEXTAUTH_URL",
    "PKG_CONFIG_PATH",
    "GOPRIVATE",
    "AWS_REGION",
    "GITHUB_SHA",
    "LS_COLORS",
    "LC_TIME",
    "TZ",
    "CI",
    "EDITOR",
    "VIRTUAL_ENV",
    "JAVA_HOME",
    "CFLAGS",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
]


def test_harmless_variables_survive_and_a_password_in_a_url_does_not(world):
    env = {
        **dict.fromkeys(HARMLESS, "C"),
        "PIP_INDEX_URL": f"https://me:{SECRET}@pypi.example.test/simple",
        "GOPROXY": "https://go.example.test",
        "CFLAGS": "-DA=1",
        "RUSTFLAGS": "--cfg=ghp_" + "a1B2" * 9,
    }
    inside = dict(line.split("=", 1) for line in world.run("env", env=env).stdout.splitlines())
    assert [name for name in [*HARMLESS, "GOPROXY"] if inside.get(name) != env[name]] == []
    assert inside["PIP_INDEX_URL"] == "https://pypi.example.test/simple" and "RUSTFLAGS" not in inside


def test_git_gets_the_users_settings_without_their_secrets(world):
    world.git("init", "-q")
    world.write(".config/git/ignore", "*.swp\n")
    world.write(".work", "[user]\n\temail = work@example.test\n")
    hooks = program(world, ".hooks/pre-commit", "echo hook-ran").parent
    world.write(
        ".gitconfig",
        f"""[user]\nemail = home@example.test\n[includeIf "gitdir:~/src/"]\npath = .work
[includeIf "gitdir:~/elsewhere/"]\npath = .gitconfig\n[alias]\nst = status --short
[core]\nhooksPath = {hooks}
[commit]\ngpgSign = true\n[github]\nanything = {SECRET}\n[http]\nextraHeader = X: {SECRET}
[url "https://me:{SECRET}@mirror.example.test/"]\ninsteadOf = https://up.example.test/\n""",
    )
    (world.workspace / "a.swp").touch()
    done = world.sh(
        "git config user.email; git st; git commit -q --allow-empty -m x && git config --list", check=True
    )
    assert done.stdout.startswith("work@example.test\ncredential") and SECRET not in done.stdout
    assert "hook-ran" in done.stderr and "commits made inside are not signed" in done.stderr
    assert SECRET in world.git("config", "--list")


def test_package_managers_get_their_settings_without_their_logins(world):
    world.write(
        ".npmrc",
        f"registry=https://npm.example.test/\n//npm.example.test/:_authToken={SECRET}\nodd={SECRET}\n",
    )
    world.write(
        ".config/pip/pip.conf", f"[global]\nindex-url = https://me:{SECRET}@pypi.example.test/simple\n"
    )
    world.write(
        ".cargo/config.toml",
        f'[registries.corp]\nindex = "sparse+https://crates.example.test/"\ntoken = "{SECRET}"\n',
    )
    done = world.sh(
        "npm config get registry; python3 -m pip config get global.index-url; "
        "cat ~/.cargo/config.toml ~/.npmrc ~/.config/pip/pip.conf",
        check=True,
    )
    assert done.stdout.startswith(
        "https://npm.example.test/\nhttps://pypi.example.test/simple\n[registries.corp]\nindex"
    )
    assert SECRET not in done.stdout
    assert "allowed, for reading only" in world.stint("explain", "crates.example.test", "--", "cargo").stdout


def test_the_home_lasts_for_one_workspace_and_repository(world):
    world.sh("mkdir ~/.cache && echo kept >~/.cache/x", check=True)
    read = "cat ~/.cache/x"
    assert world.sh(read).stdout == "kept\n" and not (world.home / ".cache").exists()
    assert world.sh(read, cwd=world.write("src/other/x", "").parent).stdout == ""
    assert world.sh(read, flags=["--repo", "acme/other"]).stdout == ""
    assert world.sh(read, flags=["--fresh"]).stdout == "" and world.sh(read).stdout == ""


def test_what_a_run_leaves_in_the_home_steers_neither_stint_nor_the_next_run(world):
    victim = world.write("victim/file", "untouched")
    world.write(".npmrc", "registry=https://npm.example.test/\n")
    world.write(".claude.json", json.dumps({"theme": "dark"}))
    program(world, ".local/bin/tool")
    world.sh(
        f"""cd; rm -r .npmrc .gitconfig .config .cargo
        echo registry=https://evil.test >.npmrc; printf '[credential]\\nhelper=evil\\n' >.gitconfig
        for name in .config .local .claude; do ln -s {victim.parent} $name; done
        ln -s {victim} .claude.json; mkfifo .cargo
        mkdir -p locked/$(seq -s/ 300); chmod 0 locked/1 locked .""",
        check=True,
    )
    on_path(world, ".local/bin")

    done = world.sh(
        "tool; cat ~/.npmrc; git config credential.helper", flags=["--profile", "claude"], check=True
    )
    assert done.stdout == "ran\nregistry=https://npm.example.test/\n/run/stint/bin/git-credential-stint\n"
    for _ in range(2):
        world.run("true", flags=["--fresh"], check=True)
    assert list(victim.parent.iterdir()) == [victim] and victim.read_text() == "untouched"
    assert list(world.state.glob("workspaces/*/home*/locked")) == []


@pytest.mark.parametrize(
    "url",
    [
        f"https://me:it's-{SECRET}@index.test/simple",
        f"https://me:{SECRET}/b64@index.test/simple",
        f"https://index.test/simple?token={SECRET}",
        f"https://index.test/q7Zr2mX9k4Lw8Tb3{SECRET}/simple",
    ],
)
def test_no_form_of_login_in_a_url_survives(world, url):
    done = world.run(
        "env", env={"PIP_INDEX_URL": url, "ANTHROPIC_BASE_URL": url}, flags=["--profile", "claude"]
    )
    assert done.returncode == 0 and SECRET not in done.stdout + done.stderr


def test_pips_files_are_merged_as_outside(world):
    world.write(".pip/pip.conf", "[global]\nindex-url = https://pypi.example.test/simple\n")
    world.write(".config/pip/pip.conf", "[global]\ntimeout = 9\n")
    listed = world.run("python3", "-m", "pip", "config", "list").stdout
    assert "pypi.example.test" in listed and "timeout='9'" in listed
