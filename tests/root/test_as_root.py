"""Started by root, as in CI: it works, and gives the command nothing of root's outside the workspace."""

import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from harness.commands import PUSH


def test_the_main_job_works_and_the_files_are_roots(world, forge, repo):
    (world.workspace / "private").touch(0o600)
    done = world.sh(f"id -u; id -un; cat private && echo piped >/dev/stdout && {PUSH}", check=True)
    assert done.stdout == "0\nroot\npiped\n"
    assert repo.ref("refs/heads/agent/x") and forge.tokens[0].revoked
    assert {path.lstat().st_uid for path in world.workspace.rglob("*")} == {0}


def test_a_workspace_of_another_user_stays_that_users(world):
    user = pwd.getpwnam(os.environ["STINT_TEST_USER"])
    os.chown(world.workspace, user.pw_uid, user.pw_gid)
    world.run("touch", "new", check=True)
    assert (world.workspace / "new").stat().st_uid == user.pw_uid


@pytest.fixture
def system_folder():
    folder = Path(tempfile.mkdtemp(prefix="stint-test-", dir="/usr/local/share"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.mark.parametrize("mode, readable", [(0o644, True), (0o640, False), (0o600, False)])
def test_it_reads_only_what_any_user_could(world, system_folder, mode, readable):
    for file, flags in (
        (system_folder / "file", []),
        (world.root / "data/file", ["--read", world.root / "data"]),
    ):
        world.write(file, "dummy", mode)
        without_capabilities = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        assert world.outside(*without_capabilities, "cat", file).stdout == "dummy"
        assert world.run("cat", file, flags=flags).stdout == ("dummy" if readable else "")


def test_it_can_write_nothing_in_proc_sys_and_read_none_of_roots_kernel_files(world):
    # These ask the kernel about permission, and open nothing.
    script = (
        "find /proc/sys -type f -writable; find /proc /sys/kernel -maxdepth 1 -type f ! -perm -o=r -readable"
    )
    assert "/proc/sys/kernel/core_pattern" in world.outside("sh", "-c", script).stdout
    assert world.sh(f"{script}; ls /proc/sys/kernel/core_pattern").stdout == "/proc/sys/kernel/core_pattern\n"


def test_it_has_no_capabilities_even_after_exec(world):
    status = world.sh("exec grep ^Cap /proc/self/status", check=True).stdout
    assert {line.split()[1] for line in status.splitlines()} == {"0" * 16}


def test_no_mount_leaks_into_a_host_that_shares_its_mounts(world, repo):
    script = 'cat /proc/self/mountinfo >../before && "$0" run -- true && diff ../before /proc/self/mountinfo'
    stint = Path(os.environ["STINT_TEST_BIN"], "stint")
    world.outside("unshare", "--mount", "sh", "-c", f"mount --make-rshared / && {script}", stint, check=True)


def test_roots_private_files_in_the_home_stay_closed_too(world):
    script = world.write("bin/deploy", "#!/bin/sh\n# dummy\n", 0o700)
    file = world.write("data/file", "dummy", 0o600)
    env = {"PATH": f"{script.parent}:/usr/bin:/bin"}
    done = world.run("cat", script, file, flags=["--read", file.parent], env=env)
    assert done.stdout == "" and done.stderr.count("Permission denied") == 2


@pytest.mark.parametrize(
    "attempt",
    [
        "open('t', 'w'); os.chmod('t', 0o4755)",
        "os.fchmod(os.open('t', os.O_CREAT), 0o4755)",
        "os.open('t', os.O_CREAT, 0o4755)",
        "os.mknod('t', 0o104755)",
        "call(437, -100, b't', struct.pack('QQQ', os.O_CREAT, 0o4755, 0), 24)",
        "open('t', 'w'); call(452, -100, b't', 0o4755, 0) == 0 or os.chmod('t', 0o4755)",
    ],
)
def test_it_cannot_leave_a_setuid_file(world, attempt):
    script = f"import ctypes, os, struct; call = ctypes.CDLL(None).syscall; {attempt}"
    file = world.workspace / "t"
    world.outside("python3", "-c", script, check=True)
    assert file.stat().st_mode & 0o4000
    file.unlink()
    world.run("python3", "-c", script)
    assert not (file.exists() and file.stat().st_mode & 0o4000)
