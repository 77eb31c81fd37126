"""The files that a run changed, and their diff. Real git applies each diff."""

import hashlib
import os
import random
import shutil
import time
import zlib

import pytest

from harness import wait_until
from harness.checkouts import SECRET, Tripwire, add_submodule, fill, kill_run, make_repo

LINES = "".join(f"line {n}\n" for n in range(100))


def changes(world):
    return {record["path"]: record for record in world.log("change")}


def actions(world):
    return {path: record["action"] for path, record in changes(world).items()}


def diff_file(world):
    (summary,) = world.log("changes")
    return world.state / "runs" / summary["run"] / summary["file"]


def diff_of(world, path):
    record = changes(world)[path]
    with diff_file(world).open("rb") as diff:
        diff.seek(record["diff_offset"])
        return diff.read(record["diff_length"]).decode()


def age_index(world, folder=None):
    """As in a checkout of some age, where git's index vouches for the files, and stint copies none."""
    folder = folder or world.workspace
    index = folder / world.git("rev-parse", "--git-path", "index", cwd=folder)
    os.utime(index, (time.time() + 5,) * 2)


def tree(folder):
    files = [file for file in folder.rglob("*") if ".git" not in file.parts and not file.is_dir()]
    return {
        file.relative_to(folder): (
            file.readlink() if file.is_symlink() else file.read_bytes(),
            file.lstat().st_mode & 0o100,
        )
        for file in files
    }


def run_and_replay(world, script):
    """The diff must turn the workspace as it was into the workspace as it is."""
    before = shutil.copytree(
        world.workspace, world.root / "before", symlinks=True, ignore=shutil.ignore_patterns(".git")
    )
    done = world.sh(script, check=True)
    world.git("apply", diff_file(world), cwd=before)
    assert tree(before) == tree(world.workspace)
    return done


def test_committed_and_uncommitted_changes_are_in_one_diff(world):
    make_repo(world, {"a": LINES, "b": LINES, "gone": "x\n", "mode": "x\n", "same": "x\n", "old/name": "x\n"})
    age_index(world)
    run_and_replay(
        world,
        r"""sed -i 's/line 50/fifty/' a; git rm -q gone; git commit -qam work
            printf 'tab\there\r\nno end' >>b; chmod +x mode; echo x >same; mv old new
            mkdir -p 'd/e f'; echo é >'d/e f/g'; : >empty; ln -s /etc/passwd link""",
    )
    assert actions(world) == {
        **dict.fromkeys(["a", "b", "mode"], "modified"),
        **dict.fromkeys(["gone", "old/name"], "deleted"),
        **dict.fromkeys(["new/name", "d/e f/g", "empty", "link"], "added"),
    }
    assert diff_of(world, "a").endswith(
        "@@ -48,7 +48,7 @@\n line 47\n line 48\n line 49\n-line 50\n+fifty\n line 51\n line 52\n line 53\n"
    )
    assert (changes(world)["a"]["added"], changes(world)["a"]["removed"]) == (1, 1)
    (summary,) = world.log("changes")
    assert (summary["files"], summary["commits"]) == (9, [world.git("rev-parse", "HEAD")])
    assert summary["sha256"] == hashlib.sha256(diff_file(world).read_bytes()).hexdigest()
    assert summary["seq"] < world.log("run.end")[0]["seq"]
    assert [path.stat().st_mode & 0o777 for path in (diff_file(world), diff_file(world).parent)] == [
        0o600,
        0o700,
    ]


def test_random_edits_give_diffs_that_apply(world):
    chance = random.Random(1)

    def text(most):
        return "\n".join(chance.choices("abcde", k=chance.randrange(most))) + chance.choice(["", "\n"])

    for n, most in enumerate([4] * 60 + [40] * 60 + [9000] * 2):
        fill(world.workspace, {f"f{n}": text(most)})
        fill(world.root / "after", {f"f{n}": text(most)})
    world.policy(sandbox={"read": [world.root / "after"]})
    run_and_replay(world, f"cp {world.root}/after/* .")


def test_what_was_dirty_before_the_launch_is_not_blamed_on_the_run(world):
    make_repo(world, {"edited": "one\n", "staged": "one\n", "removed": "one\n", "both": LINES})
    fill(
        world.workspace,
        {"edited": "two\n", "staged": "two\n", "untracked": "mine\n", "both": LINES + "mine\n"},
    )
    world.git("add", "staged")
    (world.workspace / "removed").unlink()
    age_index(world)
    world.sh("git add -A; git commit -qm all; echo theirs >>both; touch edited untracked", check=True)
    assert actions(world) == {"both": "modified"}
    assert diff_of(world, "both").endswith(" mine\n+theirs\n")


def test_a_run_that_changes_nothing_leaves_no_record_and_no_folder(world):
    make_repo(world)
    world.sh("git status; cat README; echo x >passing; rm passing", check=True)
    assert not world.log("change") and not world.log("changes") and not list(world.state.glob("runs/*"))


@pytest.mark.parametrize("hashes, offsets", [("sha1", "true"), ("sha1", "false"), ("sha256", "true")])
def test_earlier_content_is_read_from_packs_and_their_deltas(world, hashes, offsets):
    make_repo(
        world, {f"f{n}": LINES * 3 + "more\n" * n for n in range(20)}, None, f"--object-format={hashes}"
    )
    world.git("-c", f"repack.useDeltaBaseOffset={offsets}", "repack", "-adq")
    assert "chain length = 1" in world.git(
        "verify-pack", "-s", *world.workspace.glob(".git/objects/pack/*.idx")
    )
    age_index(world)
    run_and_replay(world, "sed -i 1d f*")
    assert len(changes(world)) == 20


@pytest.mark.parametrize("forgery", ["content", "fifo", "link"])
def test_a_forged_object_is_not_believed(world, forgery):
    make_repo(world)
    age_index(world)
    name = world.git("rev-parse", ":README")
    forged = world.write(world.workspace / "forged", zlib.compress(b"blob 4\0two\n"))
    target = f".git/objects/{name[:2]}/{name[2:]}"
    plant = {"content": f"cp {forged}", "fifo": "mkfifo", "link": f"ln -s {forged}"}[forgery]
    world.sh(f"rm -f {target}; {plant} {target}; echo two >README", check=True)
    assert changes(world)["README"]["no_diff"] == "unknown"


def test_nothing_of_the_workspace_is_run_for_the_diff(world):
    make_repo(world, {".gitattributes": "* diff=x filter=x\n"})
    tripwire = Tripwire(world)
    for key in ("diff.x.textconv", "diff.external", "filter.x.clean", "core.fsmonitor"):
        world.git("config", key, tripwire.program)
    world.sh("echo two >README", check=True)
    assert "+two" in diff_of(world, "README") and not tripwire.tripped
    world.outside("git", "diff")
    assert tripwire.tripped


def test_files_that_could_run_outside_are_flagged_first_and_named_at_exit(world):
    make_repo(world, {"Makefile": "all:\n", "src/main.c": "\n"})
    expected = {
        ".github/workflows/ci.yml": "CI workflow",
        ".gitattributes": "git settings",
        ".vscode/tasks.json": "runs unasked",
        "AGENTS.md": "agent instructions",
        "Makefile": "build script",
        "tests/conftest.py": "test setup",
        "web/package.json": "dependencies",
        "tool": "script",
        "src/main.c": None,
        "notes.txt": None,
    }
    (world.workspace / ".vscode").mkdir()
    script = "".join(f"mkdir -p $(dirname {path}); echo x >>{path}\n" for path in expected)
    done = world.sh(
        script + "chmod +x tool; cp /bin/true built; ln -s ~/.ssh keys", flags=["--write", ".vscode"]
    )
    flags = {path: record.get("runs_outside") for path, record in changes(world).items()}
    assert flags == {**expected, "built": None, "keys": "link"}
    assert all(list(flags.values())[:9]) and world.log("changes")[0]["flagged"] == 9
    assert (
        "could run outside: .gitattributes, .github/workflows/ci.yml, .vscode/tasks.json and 6 more"
        in done.stderr
    )


def test_hidden_secrets_never_enter_the_diff(world):
    make_repo(world, {"tracked.key": SECRET})
    names = [".env", "moved/.env", "private/notes", "given.key", ".aws/config", "gone.key", "../outer"]
    fill(world.workspace, dict.fromkeys(names, SECRET))
    world.policy(sandbox={"hide": ["private/notes", "late"], "read": [world.workspace / "given.key"]})
    session = world.session()
    session.sh("echo more >>tracked.key; ln -s ../outer link; echo plain >plain", check=True)
    fill(
        world.workspace,
        dict.fromkeys([".env", "private/notes", "given.key", ".aws/config", "late"], SECRET + "2"),
    )
    (world.workspace / "moved/.env").rename(world.workspace / "renamed")
    (world.workspace / "gone.key").unlink()
    session.end()
    withheld = {path for path, record in changes(world).items() if record.get("no_diff") == "secret"}
    assert withheld == set(changes(world)) - {"link", "plain"} >= {".env", "renamed", "late", "tracked.key"}
    assert SECRET not in diff_file(world).read_text() + world.log_file.read_text()


def test_a_change_cannot_hide_behind_times_links_modes_or_the_index(world):
    make_repo(world, dict.fromkeys(["timed", "linked", "assumed", "locked/file", "dist/tracked.js"], "one\n"))
    age_index(world)
    world.sh(
        """cp -p timed /tmp/t; echo two >timed; touch -r /tmp/t timed
           ln linked dist/other; echo two >dist/other; rm dist/other
           git update-index --assume-unchanged assumed; echo two >assumed
           echo two >dist/tracked.js; echo two >dist/new.js; git add dist/new.js; echo two >dist/untracked.js
           echo ignored >.gitignore; echo two >ignored; echo two >locked/file; chmod 0 locked""",
        check=True,
    )
    for path in ["timed", "linked", "assumed", "locked/file", "dist/tracked.js", "dist/new.js", "ignored"]:
        assert diff_of(world, path).endswith("+two\n")
    assert "dist/untracked.js" not in changes(world)


def test_names_and_lines_stay_text(world):
    world.sh(r"""printf '\033[2J\377\r.\n' >"$(printf 'a\n+++ b\033')"; mkfifo pipe""", check=True)
    assert diff_of(world, r"a\x0a+++ b\x1b").endswith("+\\x1b[2J\\xff\\x0d.\n") and len(changes(world)) == 1


def test_submodules_linked_worktrees_and_write_paths_are_covered(world):
    make_repo(world)
    age_index(world, add_submodule(world))
    folder, file = world.write("data/set", "one\n").parent, world.write("single", "one\n")
    world.sh(
        f"for f in lib/README {folder}/set {file}; do echo two >$f; done",
        flags=["--write", folder, "--write", file],
    )
    for path in ["lib/README", f"{folder}/set", str(file)]:
        assert diff_of(world, path).endswith("-one\n+two\n")

    linked = world.home / "src" / "linked"
    world.git("worktree", "add", "-q", linked)
    age_index(world, linked)
    world.sh("echo two >>README", cwd=linked, check=True)
    assert (changes(world)["README"]["added"], changes(world)["README"]["removed"]) == (1, 0)


def test_a_large_workspace_is_compared_although_the_launch_does_not_wait_for_it(world):
    make_repo(world, {f"d{n}/f": "one\n" for n in range(450)})
    fill(world.workspace, {"d1/f": "dirty\n", "d2/untracked": "mine\n"})
    # Until the clock of the file system has moved on.
    tick = world.root / "tick"
    wait_until(
        lambda: tick.touch()
        or tick.stat().st_ctime_ns > (world.workspace / "d2/untracked").stat().st_ctime_ns + 2e7
    )
    # The command and the look at launch race through the same folders.
    run_and_replay(world, "for f in d3*/f; do echo two >$f; done; rm -r d4*; echo new >d5/new")
    touched = {f"d{n}/f": {"3": "modified", "4": "deleted"}.get(str(n)[0]) for n in range(450)}
    assert actions(world) == {"d5/new": "added", **{path: what for path, what in touched.items() if what}}


def test_a_killed_run_still_has_its_changes_recorded(world):
    make_repo(world)
    session = world.session()
    session.sh("echo two >README", check=True)
    kill_run(session)
    assert diff_of(world, "README").endswith("-one\n+two\n")


def test_sizes_are_bounded_and_large_files_hide_no_other_change(world):
    make_repo(world)
    world.sh(
        """seq 300000 >a-large; printf 'a\\0b' >a-binary
           for n in $(seq 18); do printf %01000000d 0 >b$n; done
           echo two >README; echo x >z.sh""",
        check=True,
    )
    found = changes(world)
    assert [found[path].get("no_diff") for path in ("a-large", "a-binary", "b9")] == [
        "large",
        "binary",
        "no room",
    ]
    assert diff_of(world, "README").endswith("+two\n") and diff_of(world, "z.sh").endswith("+x\n")
    assert diff_file(world).stat().st_size <= 16 << 20


def test_a_flood_of_new_files_hides_no_other_change(world):
    """Which of the new files are left out depends on the file system's order."""
    make_repo(world)
    world.sh("for n in $(seq 2100); do : >c$n; done; echo two >README; echo x >z.sh", check=True)
    assert diff_of(world, "README").endswith("+two\n") and diff_of(world, "z.sh").endswith("+x\n")
    assert (len(changes(world)), world.log("changes")[0]["files"]) == (2002, 2102)
    assert world.log("dropped")[0]["count"] == world.log("run.end")[0]["dropped"] == 100
