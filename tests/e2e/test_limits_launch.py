"""Limits that a policy or a workspace meets at launch: each is reached, and then far exceeded."""

import json
import os
import shutil

import pytest

from harness.checkouts import make_repo, notes, settle
from harness.limits import GIB, KIB, MIB, Limit, capped, inside
from standins.pki import Authority

APP = {"type": "github-app", "app_id": 1, "key": "env:UNUSED"}
ROLE = {"type": "aws", "role_arn": "arn:aws:iam::123456789012:role/r", "region": "eu-west-1", "source": "env"}


def launch(world, *flags):
    return inside(world, "true", *flags)


def with_text(world, policy):
    world.write(world.policy_file, "version: 1\n" + policy)
    return launch(world)


def with_policy(world, **sections):
    world.write(world.policy_file, json.dumps({"version": 1, **sections}))
    return launch(world)


def padded(world, path, start, size):
    """With a comment. Beyond 16 MiB that is a hole, which takes no room."""
    os.truncate(world.write(path, (start + "#").ljust(min(size, 16 * MIB), "x")), size)


def policy_size(world, size):
    padded(world, world.policy_file, "version: 1\n", size)
    return launch(world)


def policy_depth(world, levels):
    value = "[" * (levels - 4) + "x" + "]" * (levels - 4)
    grant = f"{{provider: role, repos: [a/b], session_policy: {{Statement: {value}}}}}"
    return with_text(world, f"providers: {{role: {json.dumps(ROLE)}}}\ngrants: [{grant}]")


def policy_values(world, count):
    """Under a key that is looked at only when all of them have been read."""
    return with_text(world, f"later: [{'a,' * (count - 5)}]")


def value_size(world, size):
    return with_policy(world, sandbox={"set_env": {"LONG": "x" * size}})


def who_depth(world, levels):
    claims = json.loads('{"a":' * levels + '"x"' + "}" * levels)
    grant = {"provider": "app", "repos": ["a/b"], "who": {"issuer": "https://login.test", "claims": claims}}
    return with_policy(world, providers={"app": APP}, grants=[grant])


def also_read(world, count):
    grant = {"provider": "app", "repos": ["a/b"], "also_read": [f"a/r{n}" for n in range(count)]}
    return with_policy(world, providers={"app": APP}, grants=[grant])


def workspace_policy_size(world, size):
    padded(world, world.workspace / ".stint.yaml", "version: 1\n", size)
    return launch(world)


def profile_size(world, size):
    padded(world, ".config/stint/profiles/mine.yaml", "version: 1\n", size)
    return launch(world, "--profile", "mine")


def secret_size(world, size):
    padded(world, "secret", "", size)
    (world.home / "secret").chmod(0o600)
    provider = {"type": "static", "secret": "file:~/secret", "host": "model.test", "header": "x-api-key"}
    return with_policy(world, providers={"model": provider}, grants=[{"provider": "model", "repos": ["*/*"]}])


def hosts(world, count):
    return with_policy(world, network={"allow": [f"h{n}.test" for n in range(count)]})


def ports(world, count):
    return with_policy(world, network={"allow": [f"db.test:{1024 + n}" for n in range(count)]})


def paths(world, count):
    for number in range(min(count, 1000)):
        (world.home / f"data/{number}").mkdir(parents=True, exist_ok=True)
    return with_policy(world, sandbox={"read": [f"~/data/{n}" for n in range(count)]})


def variables(world, size):
    return with_policy(world, sandbox={"set_env": {f"V{n}": "x" * 8000 for n in range(size // 8000)}})


def added_hosts(world, count):
    stored = {"v": 1, "hosts": [f"h{n}.test" for n in range(count - 1)]}
    world.write(world.state / "allowed.json", json.dumps(stored))
    done = capped(world, "allow", "last.test")
    return "it passed" if done.returncode == 0 else done.stderr


def git_config_size(world, size):
    padded(world, world.workspace / ".git/config", "", size)
    return launch(world)


def git_config_entries(world, count):
    world.write(world.workspace / ".git/config", "[a]\n" + "b\n" * count)
    return launch(world)


def own_git_config_size(world, size):
    padded(world, "included", "", size // 2)
    padded(world, ".gitconfig", "[include]\npath = included\n", size // 2)
    return launch(world)


def own_git_config_entries(world, count):
    world.write("included", "[a]\n" + "b\n" * 1000)
    world.write(".gitconfig", "[include]\npath = included\n[a]\n" + "b\n" * (count - 1000))
    return launch(world)


def own_git_includes(world, count):
    world.write("included", "[a]\nb\n")
    world.write(".gitconfig", "[include]\n" + "path = included\n" * count)
    return launch(world)


def own_git_include_levels(world, levels):
    for level in range(levels):
        world.write(f"level{level}" if level else ".gitconfig", f"[include]\npath = level{level + 1}\n")
    world.write(f"level{levels}", "[a]\nb\n")
    return launch(world)


def with_ssh_config(world, start):
    """The alias comes last, so the run has its repository only if all is read."""
    world.write(".ssh/config", start + "\nHost work\nHostName forge.test\n")
    world.git("config", "remote.origin.url", "work:acme/api")
    done = capped(world, "pin")
    return (done.stdout + done.stderr).replace("forge.test/acme/api", "it passed")


def ssh_config_size(world, size):
    padded(world, ".ssh/included", "", size // 2)
    return with_ssh_config(world, "Include included\n" * 2)


def ssh_includes(world, count):
    world.write(".ssh/included", "User git\n")
    return with_ssh_config(world, "Include included\n" * (count - 1))


def ssh_loops(world, count):
    return with_ssh_config(world, "Include config\n" * count)


def ca_file_size(world, size):
    padded(world, "ca.pem", Authority().pem, size)
    return with_policy(world, network={"ca_file": "~/ca.pem"})


def own_roots_size(world, size):
    pem = Authority().pem
    padded(world, "ca.pem", pem, size)
    script = f"grep -qF -e '{pem.splitlines()[-3]}' $SSL_CERT_FILE"
    return inside(world, script, env={"SSL_CERT_FILE": str(world.home / "ca.pem")})


def dotenv_size(world, size):
    padded(world, world.workspace / ".env", "PORT=80\n", size)
    world.policy(sandbox={"env": ["PORT"]})
    return inside(world, 'test "$PORT" = 80')


def add_files(folder, suffix, count):
    """As hard links, which are cheaper to make."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"0{suffix}").write_text("x")
    for number in range(len(os.listdir(folder)), count):
        os.link(f"{folder}/0{suffix}", f"{folder}/{number}{suffix}")


def guarded_files(world, count):
    add_files(world.workspace, ".code-workspace", count)
    return launch(world)


def folder_depth(world, levels):
    path = "d/" * (levels - len(world.workspace.parts) + 1) + "file"
    world.outside("mkdir", "-p", path, check=True)
    return inside(world, f"ls -d {path}")


TOO_MANY_FILES = "more than 4096 files here need hiding or guarding; move them into one folder"
TOO_MANY_INCLUDES = "includes are over 10 levels or 100 files; look for a loop"
TOO_MUCH_SSH = "are over 4 MiB, 1000 files or 10 levels, so some host aliases are not read; look for a loop"
LIMITS = {
    "a policy's size": Limit(policy_size, 8 * MIB, 8 * GIB, "must be a readable file of at most 8 MiB"),
    "its levels": Limit(policy_depth, 32, MIB, "at most 32 levels, so look for an open bracket"),
    "its values": Limit(
        policy_values, 1_000_000, 4_000_000, "at most 1,000,000 keys and values; let a", passed="unknown key"
    ),
    "a value's size": Limit(value_size, 8 * KIB, 4 * MIB, "LONG: is longer than 8 KiB; shorten it"),
    "levels of claims": Limit(who_depth, 8, 26, "is nested too deeply; keep to 8 levels"),
    "also_read": Limit(also_read, 1000, 20_000, "also_read: has over 1000 repositories; keep those"),
    "a workspace's policy": Limit(workspace_policy_size, 256 * KIB, 8 * GIB, "of at most 256 KiB"),
    "a profile": Limit(profile_size, 64 * KIB, 8 * GIB, "must be a readable file of at most 64 KiB"),
    "a static secret": Limit(
        secret_size, 8 * KIB, 8 * GIB, "its file is over 64 KiB; have it hold the secret"
    ),
    "hosts": Limit(hosts, 50_000, 100_000, "over 50000 allowed hosts; let *.DOMAIN stand for many"),
    "ports": Limit(ports, 50, 20_000, "a run has room for 50, so leave some out"),
    "paths": Limit(paths, 1000, 20_000, "over 1000 paths to read or write; name a folder above them"),
    # The kernel's own limit comes first, unless the stack's is raised.
    "variables": Limit(variables, MIB, 7 * MIB, "variables are over 4 MiB; keep the large ones in files"),
    "stint allow": Limit(added_hosts, 1000, 20_000, "holds 1000 hosts already; move some to network.allow"),
    "git's config": Limit(git_config_size, 4 * MIB, 8 * GIB, "over 4 MiB of settings; remove those"),
    "git's settings": Limit(git_config_entries, 99_000, 2_000_000, "over 100000 settings; remove those"),
    "your git's config": Limit(own_git_config_size, 4 * MIB - KIB, 6 * MIB, "config is over 4 MiB; shorten"),
    "your git's settings": Limit(own_git_config_entries, 99_000, 100_500, "over 100000 settings; shorten"),
    "your git's includes": Limit(own_git_includes, 100, 101, TOO_MANY_INCLUDES),
    "your git's levels": Limit(own_git_include_levels, 10, 11, TOO_MANY_INCLUDES),
    "ssh's config": Limit(ssh_config_size, 4 * MIB - KIB, 6 * MIB, TOO_MUCH_SSH),
    "ssh's includes": Limit(ssh_includes, 1000, 1001, TOO_MUCH_SSH),
    "ssh's loops": Limit(ssh_loops, 0, 6, TOO_MUCH_SSH),
    "network.ca_file": Limit(ca_file_size, 8 * MIB, 8 * GIB, "ca.pem is over 8 MiB; keep only the"),
    "your own roots": Limit(own_roots_size, 8 * MIB, 8 * GIB, "not trusted inside, since it is over 8 MiB"),
    "a .env": Limit(dotenv_size, MIB, 8 * GIB, "over 1024 KiB, so sandbox.env lets in none of its names"),
    "guarded files": Limit(guarded_files, 4096, 20_000, TOO_MANY_FILES),
    "levels of folders": Limit(folder_depth, 128, 500, "too deep to be searched, at over 128 levels"),
}
# Their size, which costs many times as much under ASan, leads to no code that other tests lack.
BULKY = {"its values", "hosts", "git's settings", "your git's settings", "guarded files", "variables"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.plain_only] if name in BULKY else []) for name in LIMITS]
)
def test_a_limit(world, name):
    if "git's" in name or "ssh's" in name:
        world.git("init", "-q")
    LIMITS[name].check(world)


def test_a_git_config_that_includes_itself_many_times_is_refused(world):
    world.write(".gitconfig", "[include]\n" + "path = .gitconfig\n" * 6)
    said = launch(world)
    assert TOO_MANY_INCLUDES in said and "it passed" not in said


@pytest.mark.parametrize("name, mib", [("index", 512), ("packed-refs", 64)])
def test_a_git_file_that_is_too_large_to_copy_stops_the_launch(world, name, mib):
    make_repo(world)
    world.git("pack-refs", "--all")
    world.write(world.workspace / ".env", "NAME=value\n")
    assert "it passed" in inside(world, "git diff --quiet HEAD")
    os.truncate(world.workspace / ".git" / name, 8 * GIB)
    said = launch(world)
    assert f"{name} is over {mib} MiB, too large to copy for the sandbox; use a clone with" in said
    assert "it passed" not in said


HOOK, REFLOG = ".git/hooks/pre-commit", ".git/logs/HEAD"
# The limit in MiB, and the remedy.
COPIED = {
    "lefthook.yml": (16, "move it elsewhere, or name it with --write"),
    ".idea/data": (64, "move it elsewhere, or name it with --write"),
    HOOK: (64, "shorten it, or move it elsewhere"),
    REFLOG: (64, "shorten it with `git reflog expire`"),
}


def too_large(path):
    return "is over {} MiB, too large to copy for the sandbox; {}".format(*COPIED[path])


def over_the_limit(path):
    return COPIED[path][0] * MIB + 1


@pytest.fixture
def copied(world):
    make_repo(world, {"lefthook.yml": "old\n", ".idea/data": "old\n"})
    world.write(world.workspace / HOOK, "old\n")


def test_a_file_that_is_too_large_to_copy_stops_the_launch(world, copied):
    for path in COPIED:
        size = (world.workspace / path).stat().st_size
        os.truncate(world.workspace / path, over_the_limit(path))
        said = launch(world)
        assert f"{path} {too_large(path)}" in said and "it passed" not in said
        if "--write" in said:
            assert "it passed" in inside(world, f"test -s {path}", "--write", path)
        os.truncate(world.workspace / path, size)


def test_a_file_that_the_host_makes_too_large_stays_guarded_and_is_said(world, copied):
    session = world.session()
    before = session.sh(f"cat {' '.join(COPIED)}", check=True).stdout
    for path in COPIED:
        os.truncate(world.write(world.home / "large", "new\n"), over_the_limit(path))
        (world.home / "large").rename(world.workspace / path)
    settle(session)
    assert session.sh(f"head -qc 1000 {' '.join(COPIED)}").stdout == before
    session.sh(f"echo planted | tee -a {' '.join(COPIED)}", check=True)
    said = session.end().stderr
    assert sorted(notes(world, "skipped")) == sorted(notes(world, "withheld")) == sorted(COPIED)
    for path in COPIED:
        assert (world.workspace / path).stat().st_size == over_the_limit(path)
    assert f"skipped {REFLOG}: it {too_large(REFLOG)}" in said


def test_a_file_that_grows_too_large_inside_is_kept_whole_and_said(world, copied):
    paths = ["lefthook.yml", REFLOG]
    session = world.session()
    session.sh(" && ".join(f"truncate -s {over_the_limit(path)} {path}" for path in paths), check=True)
    world.git("commit", "-qm", "second", "--allow-empty", "--no-verify")
    settle(session)
    said = session.end().stderr
    assert f"withheld {REFLOG}: it grew to over 64 MiB inside, too large to carry out; shorten it" in said
    kept = {file.stat().st_size for file in world.state.glob("workspaces/*/quarantine/*/*")}
    assert kept >= {over_the_limit(path) for path in paths}
    assert len(world.git("reflog").splitlines()) == 2


def test_what_the_quarantine_has_no_room_for_is_said_and_costs_the_rest_nothing(world, copied):
    done = world.sh("truncate -s 8G .idea/large && echo small > lefthook.yml")
    assert done.returncode == 125
    assert "large.kept could not be kept, since a run's quarantine holds at most 512 MiB" in done.stderr
    assert [file.read_text() for file in world.state.glob("workspaces/*/quarantine/*/*")] == ["small\n"]


def test_whatever_else_is_left_out_of_a_private_copy_is_said(world, copied):
    (world.workspace / ".idea" / "/".join(["d" * 250] * 5)).mkdir(parents=True)
    world.write(world.workspace / ".git/config.worktree", "[unclosed")
    padded(world, world.workspace / ".git/objects/info/alternates", "", 64 * KIB + 1)
    said = launch(world)
    assert "it passed" in said and "alternates is over 64 KiB, so git inside will miss" in said
    assert sorted(notes(world, "skipped")) == [".git/config.worktree", ".idea"]


@pytest.mark.plain_only
def test_secrets_that_appear_are_hidden_up_to_the_limit_and_then_stop_the_run(world):
    add_files(world.workspace / "old", ".env", 4090)
    add_files(world.workspace / "build/few", ".key", 6)
    add_files(world.workspace / "build/flood", ".key", 20_000)
    wait = "while grep -qr x few; do sleep 0.05; done"
    said = inside(world, f"mv build/few . && {wait} && echo hidden && mv build/flood . && sleep 100")
    assert "hidden\n" in said and "more than 4096 files here need hiding; make them in /tmp" in said
    assert TOO_MANY_FILES in launch(world)

    shutil.rmtree(world.workspace / "old")
    shutil.rmtree(world.workspace / "flood")
    (world.workspace / "few/0.key").rename(world.workspace / "plain")
    assert "it passed" in inside(world, "test -e plain && ! test -s plain")


def test_a_sandbox_cannot_grow_gits_config_beyond_its_limit(world):
    make_repo(world)
    config = world.workspace / ".git/config"
    padded(world, config, config.read_text(), 4 * MIB - 100)
    config.write_text(config.read_text() + "\n")
    world.sh("git config branch.short.rebase true", check=True)
    world.sh(f"git config branch.{'long' * 30}.rebase true", check=True)
    assert world.git("config", "--name-only", "--get-regexp", "^branch") == "branch.short.rebase"
    assert "it passed" in launch(world)
