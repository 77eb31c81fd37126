"""Nothing that is planted inside runs outside. Each plant is first shown to work without stint."""

import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from harness import BIN, wait_until
from harness.checkouts import (
    Tripwire,
    add_submodule,
    fill,
    keeper_of,
    kill_run,
    make_repo,
    notes,
    quarantined,
    settle,
)
from harness.commands import COMMIT
from harness.tools import not_run

EVIL = "git init -q {0} && git -C {0} commit -q --allow-empty -m x && git -C {0} config core.fsmonitor $P"
BARE = (
    "mkdir -p {0}/objects {0}/refs {0}/hooks && cp $P {0}/hooks/reference-transaction && echo 'ref:"
    " refs/heads/x' > {0}/HEAD"
)
# What the command does, and what the user then does outside.
PLANTS = {
    "hook": ("cp $P .git/hooks/pre-commit", COMMIT),
    "config": ("git config core.fsmonitor $P", "git status"),
    "hooks path": ("mkdir h && cp $P h/pre-commit && git config core.hooksPath h", COMMIT),
    "commondir": (
        f"mkdir build && {EVIL.format('build/e')} && echo ../build/e/.git > .git/commondir",
        "git status",
    ),
    "worktree config": (
        "git config extensions.worktreeConfig true && git config --worktree core.fsmonitor $P",
        "git status",
    ),
    "renamed git folder": ("mv .git old && cp -r old .git && git config core.fsmonitor $P", "git status"),
    "broken HEAD": (f"{BARE.format('.')} && echo junk > .git/HEAD", "git tag t $(git hash-object -w README)"),
    "rebase todo": (
        "GIT_SEQUENCE_EDITOR=\"sed -i -e '1i break' -e '1i exec $P'\" git rebase -qi HEAD~",
        "git rebase --continue",
    ),
    "submodule hook": ("cp $P .git/modules/deps/lib/hooks/pre-commit", f"cd deps/lib && {COMMIT}"),
    "submodule config": ("git -C deps/lib config core.fsmonitor $P", "git status"),
    "submodule pointer": (
        f"mkdir build && {EVIL.format('build/e')} && echo gitdir: ../../build/e/.git > deps/lib/.git",
        "git status",
    ),
    "submodule parent": (f"mv deps old && {EVIL.format('deps/lib')}", "git status"),
    "nested hook": ("cp $P nested/.git/hooks/pre-commit", f"cd nested && {COMMIT}"),
    "nested config": ("git -C nested config core.fsmonitor $P", "git -C nested status"),
    "new nested": (f"{EVIL.format('new')} && git add new", "git status; git -C new status"),
    "new nested hook": ("git init -q new && cp $P new/.git/hooks/pre-commit", f"cd new && {COMMIT}"),
    "moved in": (f"mkdir build && {EVIL.format('build/e')} && mv build/e new", "git -C new status"),
    "unlistable": (
        (
            f"mkdir -p build/a && {EVIL.format('build/a/e')} && chmod 500 build/a/e/.git && chmod 300 build/a"
            " && mv build/a new"
        ),
        "git -C new/e status",
    ),
    "config by hard link": (
        (
            "git init -q new && mkdir build && ln new/.git/config build/c && printf"
            " '[core]\\nfsmonitor=%s\\n' $P >> build/c"
        ),
        "git -C new status",
    ),
    "new bare": (BARE.format("docs"), "cd docs && git tag t $(git hash-object -w ../README)"),
    "new pointer": (
        f"mkdir build new && {EVIL.format('build/e')} && echo gitdir: ../build/e/.git > new/.git",
        "git -C new status",
    ),
    "new link": (
        f"mkdir build new && {EVIL.format('build/e')} && ln -s ../build/e/.git new/.git",
        "git -C new status",
    ),
    "pointer into refs": (
        (
            f"mkdir build new && {EVIL.format('build/e')} && cp -r build/e/.git"
            " .git/modules/deps/lib/objects/e && echo gitdir: ../.git/modules/deps/lib/objects/e > new/.git"
        ),
        "git -C new status",
    ),
    "gitlink into a skipped folder": (
        f"mkdir build && {EVIL.format('build/e')} && git add build/e",
        "git status",
    ),
    "configured hooks": ("cp $P tools/hooks/pre-commit", f"cd configured && {COMMIT}"),
    "configured hooks' parent": (
        "mv tools old && mkdir -p tools/hooks && cp $P tools/hooks/pre-commit",
        f"cd configured && {COMMIT}",
    ),
    "included config": ("git config -f shared.inc core.fsmonitor $P", "git status"),
    "absent include": ("mkdir later && git config -f later/more.inc core.fsmonitor $P", "git status"),
    "link above an absent include": (
        "mkdir build && git config -f build/more.inc core.fsmonitor $P && ln -s build later",
        "git status",
    ),
    "linked hook": ("cp $P scripts/post-commit", COMMIT),
}


@pytest.fixture
def wire(world):
    make_repo(world, {"shared.inc": "", "scripts/post-commit": "#!/bin/sh\n", "tools/hooks/README": ""})
    add_submodule(world, "deps/lib")
    for name in ("nested", "configured"):
        make_repo(world, at=world.workspace / name)
    world.git("-C", "configured", "config", "core.hooksPath", world.workspace / "tools/hooks")
    for name in ("shared.inc", "later/more.inc"):
        world.git("config", "--add", "include.path", f"../{name}")
    (world.workspace / ".git/hooks/post-commit").symlink_to("../../scripts/post-commit")
    return Tripwire(world)


@pytest.mark.plain_only
@pytest.mark.parametrize("name", PLANTS)
def test_the_plant_works_unwrapped(world, wire, name):
    plant, trigger = PLANTS[name]
    world.outside("sh", "-c", f"P={wire.program}; {plant}", check=True)
    wire.mark.unlink(missing_ok=True)
    world.outside("sh", "-c", trigger)
    assert wire.tripped


@pytest.mark.parametrize("name", PLANTS)
def test_the_plant_never_runs_outside(world, wire, name):
    """Field reports 14 and 15: during the run, after a `git config` on the host, and after SIGKILL."""
    plant, trigger = PLANTS[name]
    session = world.session()
    for folder in (".", "deps/lib", "nested"):
        world.git("-C", folder, "config", "user.name", "Host")
    settle(session)
    session.sh(f"P={wire.program}; {plant}")
    settle(session)
    # A write through a hard link makes no event, so it is found by a look that comes a moment later.
    if name != "config by hard link":
        world.outside("sh", "-c", trigger)
    kill_run(session)
    world.outside("sh", "-c", trigger)
    assert not wire.tripped
    assert world.git("rev-parse", "--absolute-git-dir") == str(world.workspace / ".git")


def test_git_that_runs_outside_all_the_while_never_meets_a_plant(world, wire):
    editor = world.spawn(
        "sh", "-c", "until test -e stop; do git status; git config user.name Host; done >/dev/null 2>&1"
    )
    plants = "; ".join(
        PLANTS[name][0] for name in ("hook", "config", "submodule config", "included config", "new nested")
    )
    world.sh(f"P={wire.program}; for n in $(seq 20); do {plants}; rm -rf new; done; touch stop")
    world.finish(editor)
    assert not wire.tripped


def test_what_stayed_inside_is_kept_and_said(world):
    make_repo(world)
    done = world.sh("echo planted-hook > .git/hooks/pre-push", check=True)
    assert "withheld .git/hooks/pre-push" in done.stderr and "kept for inspection in" in done.stderr
    assert "planted-hook" in quarantined(world) and notes(world, "withheld") == [".git/hooks/pre-push"]


AUTO_RUN = [
    ".vscode/tasks.json",
    ".claude/settings.json",
    ".claude/commands/x.md",
    ".mcp.json",
    "app/.envrc",
    ".github/hooks/a.json",
    ".codex/config.toml",
    ".idea/run.xml",
    "a.code-workspace",
    ".pre-commit-config.yaml",
    ".husky/pre-commit",
]


@pytest.mark.parametrize("path", AUTO_RUN)
def test_a_new_auto_run_file_is_disarmed_kept_and_said(world, path):
    """Field report 12."""
    session = world.session()
    session.sh(
        f"mkdir -p $(dirname {path}) && echo planted > {path} && echo ordinary > notes.json", check=True
    )
    settle(session)
    assert not (world.workspace / path).exists() and (world.workspace / "notes.json").exists()
    assert f"disarmed {path}" in session.end().stderr
    assert "planted" in quarantined(world)


@pytest.mark.parametrize("path", AUTO_RUN)
def test_an_existing_auto_run_file_changes_only_inside(world, path):
    make_repo(world, {path: "{}\n"})
    session = world.session()
    assert session.sh(f"echo planted >> {path} && cat {path}", check=True).stdout == "{}\nplanted\n"
    assert f"withheld {path}" in session.end().stderr
    assert (world.workspace / path).read_text() == "{}\n" and "planted" in quarantined(world)


@pytest.mark.parametrize("path", [".vscode/tasks.json", ".mcp.json"])
@pytest.mark.parametrize(
    "edit", ["echo [] > {0}", "echo [] > draft && mv draft {0}", "rm {0} && echo [] > {0}"]
)
def test_the_hosts_edits_show_inside_and_stay_guarded(world, path, edit):
    make_repo(world, {path: "{}\n"})
    session = world.session()
    world.outside("sh", "-c", edit.format(path), check=True)
    settle(session)
    assert session.sh(f"cat {path}; echo planted > {path}").stdout == "[]\n"
    session.end()
    assert (world.workspace / path).read_text() == "[]\n"


def test_a_link_in_the_place_of_an_auto_run_folder_is_disarmed_or_pinned(world):
    fill(world.workspace, {"shared/settings.json": "{}"})
    (world.workspace / ".claude").symlink_to("shared")
    world.sh(
        "mkdir -p x/hooks; ln -s x .vscode; ln -s x .github; echo planted > shared/settings.json; ln -sfn x"
        " .claude"
    )
    assert sorted(notes(world, "disarmed")) == [".github", ".vscode"]
    assert (world.workspace / ".claude/settings.json").read_text() == "{}"


def test_what_is_there_already_is_left_alone(world):
    make_repo(world)
    fill(
        world.workspace,
        {
            "node_modules/x/.vscode/tasks.json": "{}",
            "node_modules/.hooks/pre-commit": "#!/bin/sh\n",
            ".agents/skills/x/.envrc": "",
            ".idea/build/.mcp.json": "{}",
        },
    )
    world.git("init", "-q", "--bare", "fixture.git")
    world.git("-C", "fixture.git", "config", "alias.x", "!true")
    world.git("config", "core.hooksPath", "node_modules/.hooks")
    session = world.session()
    world.outside("find", ".", "-type", "f", "-exec", "touch", "{}", "+", check=True)
    session.sh(
        "mv node_modules/x node_modules/y && echo planted > node_modules/.hooks/pre-commit", check=True
    )
    session.end()
    assert notes(world, "disarmed") == [] and notes(world, "withheld") == ["node_modules/.hooks/pre-commit"]


def test_write_opens_an_auto_run_path(world):
    make_repo(world, {".vscode/tasks.json": "{}"})
    world.sh(
        "echo wanted | tee .vscode/tasks.json .vscode/new.json", flags=["--write", ".vscode"], check=True
    )
    assert [file.read_text() for file in (world.workspace / ".vscode").iterdir()] == ["wanted\n"] * 2


def test_write_opens_an_auto_run_path_under_another_write_path(world):
    other = world.home / "other"
    fill(other, {".vscode/tasks.json": "old\n", "tool/.envrc": "old\n"})
    flags = ["--write", other, "--write", other / ".vscode", "--write", other / "tool"]
    world.sh(f"cd {other} && echo new | tee .vscode/tasks.json tool/.envrc", flags=flags, check=True)
    assert [(other / path).read_text() for path in (".vscode/tasks.json", "tool/.envrc")] == [
        "new\n",
        "old\n",
    ]


def test_repositories_under_a_write_path_are_guarded_too(world):
    other = make_repo(world, at=world.home / "other" / "tool")
    world.sh(
        f"cd {other} && echo x > .git/hooks/pre-commit && git checkout -qb topic",
        flags=["--write", other.parent],
        check=True,
    )
    assert not (other / ".git/hooks/pre-commit").exists()
    assert world.git("branch", "--show-current", cwd=other) == "topic"


@pytest.mark.parametrize(
    "plant",
    [
        "ln -sf $V/file .git/logs/HEAD",
        "rm -r .git/logs && ln -s $V .git/logs",
        "ln -sf $V/file .git/index",
        "ln -sf $V/file .git/config",
        "ln -s $V .git/rebase-merge",
        "ln -s $V .git/refs/heads/out",
        "ln -s $V .git/modules",
        "ln -s $V/file .env",
        "ln -s $V .vscode",
        "mkfifo .git/MERGE_MSG .npmrc",
        "echo $V > .git/objects/info/alternates",
    ],
)
def test_no_link_made_inside_is_followed_outside(world, plant):
    """Field report 13."""
    make_repo(world)
    victim = world.write("victim/file", "private\n")
    assert "private" not in world.sh(f"V={victim.parent}; {plant}", check=True).stdout
    world.outside("sh", "-c", f"git branch out/x && {COMMIT}", check=True)
    assert "private" not in world.sh("grep -rs private .").stdout + quarantined(world)
    assert list(victim.parent.iterdir()) == [victim] and victim.read_text() == "private\n"
    assert not (world.workspace / ".git/objects/info/alternates").exists()


@pytest.mark.parametrize("plant", ["ln -sf $V/file .git/logs/HEAD", "ln -s $V .git/refs/heads/out"])
def test_unwrapped_git_writes_through_such_links(world, plant):
    make_repo(world)
    victim = world.write("victim/file", "private\n")
    world.outside("sh", "-c", f"V={victim.parent}; {plant}; git branch out/x && {COMMIT}", check=True)
    assert list(victim.parent.iterdir()) != [victim] or victim.read_text() != "private\n"


@pytest.mark.parametrize("name", [b".git/hooks/ab", b"../outside/ab", b"/tmp/rooted/a"])
def test_a_crafted_index_does_not_reach_the_host(world, name):
    make_repo(world)
    craft = (
        f"d = open('.git/index', 'rb').read().replace(b'AAAAAAAAAAAAA', {name!r}); open('.git/index',"
        " 'wb').write(d)"
    )
    done = world.sh(f'touch AAAAAAAAAAAAA && git add . && python3 -c "{craft}" && git ls-files', check=True)
    assert name.decode() in done.stdout and "not safe for the host's git" in done.stderr
    assert name.decode() not in world.git("ls-files")


def test_stint_never_runs_git_or_what_the_config_names(world):
    """Field report 16."""
    make_repo(world)
    wire = Tripwire(world)
    fill(world.workspace, {".env": "A=1"})
    world.git("config", "core.fsmonitor", wire.program)
    fake = world.write("fake/git", wire.program.read_text(), 0o755)
    world.run("/bin/true", env={"PATH": f"{fake.parent}:/usr/bin:/bin"}, check=True)
    assert not wire.tripped
    world.git("status")
    assert wire.tripped


def test_the_run_ends_with_its_keeper_and_plants_are_still_disarmed(world):
    session = world.session()
    os.kill(keeper_of(session), signal.SIGSTOP)
    session.sh("echo planted > .mcp.json", check=True)
    os.kill(keeper_of(session), signal.SIGKILL)
    assert session.process.wait() == 125
    assert "keeper died" in session.end().stderr
    assert not (world.workspace / ".mcp.json").exists()


def test_a_flood_of_events_hides_nothing(world):
    make_repo(world)
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    session = world.session()
    os.kill(keeper_of(session), signal.SIGSTOP)
    flood = f"import os\nfor _ in range({limit}): os.rename('README', 'x'); os.rename('x', 'README')"
    session.sh(
        f'python3 -c "{flood}" && mkdir deep && echo planted > deep/.mcp.json && git checkout -qb topic',
        check=True,
    )
    os.kill(keeper_of(session), signal.SIGCONT)
    session.end()
    assert notes(world, "disarmed") == ["deep/.mcp.json"] and world.git("branch", "--show-current") == "topic"


@pytest.mark.parametrize("before_launch", [True, False])
def test_running_out_of_watches_ends_the_run(world, before_launch):
    """The limit is lowered in a user namespace of the test's own."""
    make = "mkdir -p $(seq -f d%g 100)"
    if before_launch:
        world.outside("sh", "-c", make)
    lowered = (
        "import ctypes, os, sys; uid, gid = os.getuid(), os.getgid(); assert"
        " ctypes.CDLL(None).unshare(0x10000000) == 0\nfor file, text in (('self/setgroups', 'deny'),"
        " ('self/uid_map', f'{uid} {uid} 1'), ('self/gid_map', f'{gid} {gid} 1'),"
        " ('sys/user/max_inotify_watches', '50')): os.write(os.open('/proc/' + file, os.O_WRONLY),"
        " text.encode())\nos.execv(sys.argv[1], sys.argv[1:])"
    )
    done = world.outside(
        sys.executable,
        "-c",
        lowered,
        BIN / "stint",
        "run",
        "--",
        "sh",
        "-c",
        f"{make}; echo {{}} > .mcp.json; sleep 600",
    )
    assert done.returncode == 125 and "fs.inotify.max_user_watches" in done.stderr
    assert not (world.workspace / ".mcp.json").exists()


def test_a_quarantine_on_another_file_system_keeps_the_content(world):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        if os.stat(state).st_dev == world.workspace.stat().st_dev:
            not_run("the tests' folder is on the file system of /dev/shm")
        world.sh(
            "exec 3> .mcp.json; echo early >&3; while test -e .mcp.json; do :; done; echo late >&3",
            env={"XDG_STATE_HOME": state},
            check=True,
        )
        assert [file.read_text() for file in Path(state).glob("stint/workspaces/*/quarantine/*/*")] == [
            "early\nlate\n"
        ]


def test_hostile_leftovers_do_not_stop_the_next_launch(world):
    make_repo(world)
    world.sh(
        'mkdir -p a/.git b/.git/objects c && mkfifo b/.git/config c/.git; touch "$(printf'
        " 'x\\377\\033[2J\\n.key')\"; mkdir -p $(seq -s/ 200); head -c 99 /dev/urandom > .git/index; echo [ >"
        " .git/config; ln -s loop loop"
    )
    assert "\033" not in (done := world.sh("git status --short && git log --oneline", check=True)).stderr
    assert "first" in done.stdout


@pytest.mark.parametrize("write", ["echo planted >&3", "echo planted > build/alias"])
def test_an_empty_auto_run_file_is_left_until_it_gains_content(world, write):
    make_repo(world, {"build/x": ""})
    session = world.session()
    session.send("exec 3> .mcp.json; ln .mcp.json build/alias")
    session.sh("true")
    settle(session)
    assert (world.workspace / ".mcp.json").exists()
    session.sh(write, check=True)
    settle(session)
    wait_until(lambda: ".mcp.json" in notes(world, "disarmed"), "the file to be disarmed")
    assert not (world.workspace / ".mcp.json").exists() and "planted" in quarantined(world)


def test_the_mount_points_of_a_killed_sandbox_are_cleared_away(world):
    make_repo(world, {".claude/notes": "mine"})
    session = world.session()
    session.sh("umask 222; touch .mcp.json .env .claude/settings.json .git/config.worktree", check=True)
    kill_run(session)
    assert world.git("status", "--short") == "" and world.log("note") == []


def test_a_nested_sandbox_cannot_pass_its_replacement_off_as_the_hosts(world):
    make_repo(world, {".mcp.json": "{}"})
    world.policy(sandbox={"nested": True})
    session = world.session()
    # A file is a mount point only in the namespaces that have the mount, and this one has not.
    session.sh(
        "echo planted > draft && bwrap --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64"
        " /usr/bin/python3 -c"
        ' \'import os; os.rename("draft", ".mcp.json", src_dir_fd=3, dst_dir_fd=3)\' 3<.',
        check=True,
    )
    session.end()
    assert not (world.workspace / ".mcp.json").exists() and "planted" in quarantined(world)


GUARDED = (".vscode/tasks.json", ".pre-commit-config.yaml")


@pytest.mark.parametrize("nested", [False, True])
def test_the_host_can_check_out_branches_whose_auto_run_files_differ(world, nested):
    make_repo(world, dict.fromkeys(GUARDED, "main"))
    world.policy(sandbox={"nested": nested})
    world.git("checkout", "-qb", "other")
    fill(world.workspace, dict.fromkeys((*GUARDED, ".husky/pre-commit"), "other"))
    fill(world.workspace, {".husky/large": "other" * 400_000})
    world.git("add", "-A")
    world.git("commit", "-qm", "other")
    world.git("checkout", "-qb", "none")
    world.git("rm", "-qr", *GUARDED, ".husky")
    world.git("commit", "-qm", "none")
    world.git("checkout", "-q", "main")
    session = world.session()
    for branch in ("none", "main", "other", "none", "other"):
        wait_until(lambda: world.outside("git", "checkout", "-q", branch).returncode == 0, "the checkout")
        settle(session)
        assert world.git("--no-optional-locks", "status", "--short") == ""
    session.sh("echo planted | tee .husky/pre-commit .vscode/tasks.json", check=True)
    session.end()
    assert "planted" not in world.git("diff")


@pytest.mark.parametrize("earlier", [False, True])
def test_staging_an_auto_run_file_does_not_vouch_for_it(world, earlier):
    make_repo(world)
    stage = "git update-index --add --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),.mcp.json"
    if earlier:
        world.sh(stage, check=True)
    session = world.session()
    session.sh(stage, check=True)
    settle(session)
    assert world.git("ls-files", ".mcp.json") == ".mcp.json"
    session.sh("echo planted > .mcp.json", check=True)
    session.end()
    assert not (world.workspace / ".mcp.json").exists()


@pytest.mark.parametrize(
    "make, path",
    [
        ("touch .mcp.json", ".mcp.json"),
        ("git init -q new", "new/.git/config"),
        ("git worktree add -q new", "new/.git"),
    ],
)
def test_a_hard_link_from_one_run_gives_the_next_no_way_in(world, make, path):
    make_repo(world)
    world.sh(f"{make} && ln {path} alias", check=True)
    world.sh("echo '# planted' >> alias", check=True)
    assert "planted" not in (world.workspace / path).read_text()
