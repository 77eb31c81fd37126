"""The `exec` records: what they hold, and what happens where they cannot be made."""

import os
import platform
import shutil
import signal
from pathlib import Path

import pytest

from harness import BIN, wait_until
from harness.processes import descendants_named, is_running

PROBE = Path(__file__).with_name("exec_probe.py").read_text()
LISTENING = ("python3", "-c", PROBE, "listening")
ABIS = ["native", "i386", "x32"] if platform.machine() == "x86_64" else ["native"]


def started(world, word):
    return [record for record in world.log("exec") if record["argv"][1:2] == [word]]


def test_each_program_has_its_arguments_folder_and_parent(world):
    script = "mkdir sub; cd sub; (/bin/echo one 'two words' '' é; :); exec /bin/echo last"
    world.sh(script, check=True)
    shell, mkdir, echo, last = world.log("exec")
    assert (shell["argv"], shell["parent"]) == (["sh", "-c", script], "/run/stint/init")
    assert (mkdir["program"], mkdir["cwd"]) == (
        shutil.which("mkdir", path=world.env["PATH"]),
        str(world.workspace),
    )
    assert (echo["program"], echo["argv"]) == ("/bin/echo", ["/bin/echo", "one", "two words", "", "é"])
    assert (echo["cwd"], echo["parent"]) == (str(world.workspace / "sub"), os.path.realpath("/bin/sh"))
    assert mkdir["ppid"] == echo["ppid"] == last["pid"] == shell["pid"] != echo["pid"]
    assert world.log("run.start")[0]["seq"] < shell["seq"] < last["seq"] < world.log("run.end")[0]["seq"]


def test_a_program_is_on_record_before_it_runs(world):
    session = world.session()
    session.sh("/bin/echo early", check=True)
    assert started(world, "early")


@pytest.mark.parametrize("abi", ABIS)
@pytest.mark.parametrize("call", ["execve", "execveat"])
def test_both_calls_are_recorded_in_every_abi(world, call, abi):
    # A kernel without x32 refuses the call only after the filter has seen it.
    unwrapped = world.outside("python3", "-c", PROBE, call, abi).stdout
    assert unwrapped == "probed\n" or (abi, unwrapped) == ("x32", "ENOSYS\n")
    assert world.run("python3", "-c", PROBE, call, abi).stdout == unwrapped
    (record,) = started(world, "probed")
    assert record["argv"] == ["echo", "probed"]
    assert os.path.realpath(record["program"]) == os.path.realpath("/bin/echo")


@pytest.mark.parametrize(
    "code, program",
    [
        ("fd = os.memfd_create('x'); os.write(fd, echo); os.execve(fd, argv, {})", "/memfd:x (deleted)"),
        ("os.execv('/proc/self/fd/%d' % os.dup2(os.open('/bin/echo', 0), 9), argv)", "/proc/self/fd/9"),
        (
            "os.symlink('/proc/self/cwd', '/tmp/l'); os.chdir('/bin'); os.execv('/tmp/l/echo', argv)",
            "/tmp/l/echo",
        ),
        ("threading.Thread(target=os.execv, args=('/bin/echo', argv)).start()", "/bin/echo"),
        ("ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); os.execv('/bin/echo', argv)", "/bin/echo"),
    ],
    ids=["from memory", "through /proc/self", "through a link to it", "from a thread", "undumpable"],
)
def test_an_unusual_start_works_and_is_recorded(world, code, program):
    prelude = "import ctypes, os, threading; argv = ['echo', 'odd']; echo = open('/bin/echo', 'rb').read()\n"
    assert world.run("python3", "-c", prelude + code, check=True).stdout == "odd\n"
    python, record = world.log("exec")
    assert (record["program"], record["argv"], record["pid"]) == (program, ["echo", "odd"], python["pid"])


def test_a_search_of_path_leaves_one_record(world):
    assert world.run("env", "PATH=/none/bin:/tmp:/sbin:/bin", "echo", "found").stdout == "found\n"
    assert [record["program"] for record in started(world, "found")] == ["/bin/echo"]
    assert world.run("env", "/bin/none").returncode == 127


def test_bad_pointers_are_the_kernels_to_refuse(world):
    code = "import ctypes as c; l = c.CDLL(None, use_errno=True); l.execve(8, 8, 8); print(c.get_errno())"
    assert world.run("python3", "-c", code).stdout == "14\n"
    assert world.log("exec")[-1]["unreadable"]


def test_long_and_hostile_arguments_are_cut_and_stay_text(world):
    world.sh(
        r"""/bin/true odd "$(printf '\033[2J\377\n.')"; /bin/true long $(printf %0100000d 0) after
                 /bin/true many $(seq 5000)""",
        check=True,
    )
    (odd,), (long,), (many,) = (started(world, word) for word in ("odd", "long", "many"))
    assert odd["argv"][2] == r"\x1b[2J\xff\x0a." and "truncated" not in odd
    assert long["argv"][2:] == ["0" * 8192, "after"] and long["truncated"]
    assert len(many["argv"]) == 1024 and many["truncated"]


def test_programs_of_a_nested_sandbox_run_and_are_recorded(world):
    world.policy(sandbox={"nested": True})
    bwrap = (
        "bwrap --unshare-all --ro-bind / / --proc /proc --tmpfs /tmp --ro-bind /bin/echo /tmp/inner".split()
    )
    assert world.run(*bwrap, "--chdir", "/tmp", "/tmp/inner", "nested", check=True).stdout == "nested\n"
    assert [(record["program"], record["cwd"]) for record in started(world, "nested")] == [
        ("/tmp/inner", "/tmp")
    ]


def test_programs_start_while_stint_is_stopped(world):
    session = world.session()
    session.process.send_signal(signal.SIGSTOP)
    assert session.sh("/bin/echo meanwhile").stdout == "meanwhile\n" and started(world, "meanwhile")
    session.process.send_signal(signal.SIGCONT)


def test_without_its_recorder_no_program_starts_and_the_run_ends(world):
    session = world.session()
    (recorder,) = descendants_named(session.process.pid, "stint-recorder")
    # So that the sandbox has all the time that it needs to try.
    session.process.send_signal(signal.SIGSTOP)
    os.kill(recorder, signal.SIGKILL)
    wait_until(lambda: not is_running(recorder))
    session.send("echo >trying; /bin/touch unrecorded")
    wait_until((world.workspace / "trying").exists)
    session.process.send_signal(signal.SIGCONT)
    done = session.end()
    assert done.returncode == 125 and "its recorder died" in done.stderr
    assert not (world.workspace / "unrecorded").exists()
    assert "the recorder died" in world.log("dropped")[0]["reason"]


def test_the_recorder_ends_when_stint_is_killed(world):
    session = world.session()
    (recorder,) = descendants_named(session.process.pid, "stint-recorder")
    session.process.kill()
    session.end()
    wait_until(lambda: not is_running(recorder), "the recorder to end")


def test_under_another_listener_the_gap_is_explained_said_and_logged(world):
    assert "each program that starts is recorded" in world.stint("explain", check=True).stdout
    explained = world.outside(*LISTENING, BIN / "stint", "explain", check=True).stdout
    assert "programs are NOT RECORDED: stint itself runs under a seccomp listener" in explained

    done = world.outside(
        *LISTENING, BIN / "stint", "run", "--", "grep", "^Seccomp_f", "/proc/self/status", check=True
    )
    assert "programs are not recorded" in done.stderr
    assert done.stdout != world.outside(*LISTENING, "grep", "^Seccomp_f", "/proc/self/status").stdout
    (gap,) = world.log("dropped")
    assert gap["what"] == "exec" and "listener" in gap["reason"] and not world.log("exec")


def test_require_exec_refuses_a_run_under_another_listener(world):
    world.policy(audit={"require_exec": True})
    done = world.outside(*LISTENING, BIN / "stint", "run", "--", "touch", "ran")
    assert done.returncode == 125 and "audit.require_exec is set, but programs cannot be" in done.stderr
    assert not (world.workspace / "ran").exists()
    assert "`stint run` refuses" in world.outside(*LISTENING, BIN / "stint", "explain").stdout
    world.run("touch", "ran", check=True)


def test_the_listener_can_be_left_to_a_program_inside(world):
    assert "EBUSY" in world.run(*LISTENING, "true").stderr
    world.policy(audit={"exec": False})
    count = len(world.log("exec"))
    world.run(*LISTENING, "true", check=True)
    assert len(world.log("exec")) == count and world.log("dropped")[0]["reason"] == "audit.exec is false"


@pytest.mark.parametrize("required", [False, True])
def test_a_log_that_cannot_be_written_stops_programs_only_if_that_is_required(world, required):
    world.policy(audit={"require_exec": required})
    session = world.session()
    world.log_file.chmod(0o400)
    assert session.sh("/bin/true").returncode == (126 if required else 0)
    world.log_file.chmod(0o600)
    session.sh("/bin/true", check=True)
    assert "1 record could not be written" in session.end().stderr
    assert [(gap["what"], gap["count"]) for gap in world.log("dropped")] == [("exec", 1)]
