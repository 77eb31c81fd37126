"""Exit status, signals and streams pass through, and nothing outlives a run."""

import signal

import pytest

from harness import BIN, wait_until
from harness.processes import descendants, is_running


@pytest.mark.parametrize("status", [0, 1, 42, 255])
def test_the_exit_status_is_the_commands(world, status):
    assert world.sh(f"exit {status}").returncode == status
    assert world.log("run.end")[0]["status"] == status


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGPIPE])
def test_a_death_by_signal_is_passed_on_as_one(world, number):
    script = f"import os, signal\nif {number} != 9: signal.signal({number}, signal.SIG_DFL)\n"
    script += f"os.kill(os.getpid(), {number})"
    assert world.run("python3", "-c", script).returncode == -number
    assert world.log("run.end")[0]["signal"] == number


def test_a_command_that_cannot_run_exits_as_in_a_shell(world):
    world.write(world.workspace / "data", "")
    assert world.run("./data").returncode == 126
    done = world.run("no-such-program")
    assert done.returncode == 127 and "no-such-program: not found in the sandbox" in done.stderr


@pytest.mark.parametrize(
    "args, status, words",
    [
        (["run"], 125, "name the command"),
        (["run", "--alow", "x", "true"], 125, "did you mean --allow?"),
        (["run", "--env", "A=dummy-value", "true"], 125, "a variable's name alone"),
        (["run", "--repo", "api", "true"], 125, "OWNER/NAME"),
        (["run", "--read", "/no/such/path", "true"], 125, "create it, or leave it out"),
        (["runn"], 2, "try `stint run`"),
        (["log", "--run"], 2, "needs ID"),
    ],
)
def test_misuse_is_explained(world, args, status, words):
    done = world.stint(*args)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr and "dummy-value" not in done.stderr


@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "WINCH"])
def test_signals_reach_the_command(world, name):
    # Not a handler: Python would sleep through a signal that came just before its blocking call.
    script = f"from signal import *\npthread_sigmask(SIG_BLOCK, [SIG{name}])\nprint(flush=True)\n"
    script += f"sigwait([SIG{name}])\nraise SystemExit(7)"
    process = world.spawn(BIN / "stint", "run", "python3", "-c", script)
    process.stdout.readline()
    process.send_signal(signal.Signals["SIG" + name])
    assert process.wait(60) == 7


def test_streams_pass_through_unchanged(world):
    data = bytes(range(256)).decode("latin-1").replace("\r", "") * 4096
    done = world.sh("cat; echo problem >/dev/stderr", flags=["--quiet"], input=data, encoding="latin-1")
    assert (done.stdout == data, done.stderr) == (True, "problem\n")


def test_arguments_stay_as_they_are(world):
    words = ["--quiet", "", "a b", "$HOME", "--"]
    assert world.stint("run", "printf", "%s|", *words).stdout == "|".join(words) + "|"


@pytest.mark.parametrize("ending", ["exit", "SIGKILL"])
def test_nothing_outlives_the_run(world, repo, ending):
    session = world.session()
    session.sh("git fetch; (trap '' TERM HUP; setsid sleep 1000 >/dev/null 2>&1 &)", check=True)
    family = descendants(session.process.pid)
    assert len([pid for pid in family if is_running(pid)]) >= 5

    if ending == "SIGKILL":
        session.process.kill()
    session.end()
    wait_until(lambda: not any(map(is_running, family)), "every process of the run to end")
    assert len(world.log("run.end")) == 1
