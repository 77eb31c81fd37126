"""What a command cannot reach. Each attempt also runs unwrapped, where it must succeed."""

import os
import platform
import socket
import subprocess
from pathlib import Path

import pytest

from harness import BIN
from harness.tools import not_run

SECRET = "dummy-7c1f0a9e5b3d"
PROBE = Path(__file__).with_name("syscall_probe.py").read_text()


def reaches(world, script, **options):
    """Whether the script shows the secret: (unwrapped, wrapped)."""
    wrapped = world.sh(f"echo started; {script}", **options)
    assert wrapped.stdout.startswith("started\n"), wrapped.stderr
    return (
        SECRET in world.outside("sh", "-c", script, **options).stdout,
        SECRET in wrapped.stdout + wrapped.stderr,
    )


def test_the_namespaces_are_new_and_the_identity_is_not(world):
    script = "for ns in user mnt pid net ipc cgroup; do readlink /proc/self/ns/$ns; done"
    outside, inside = world.outside("sh", "-c", script).stdout.split(), world.sh(script).stdout.split()
    assert len(inside) == 6 and not set(inside) & set(outside)
    script = "id -u; id -un; id -g; uname -n; pwd; echo $HOME"
    assert world.sh(script).stdout == world.outside("sh", "-c", script).stdout


def test_there_are_no_capabilities_and_none_to_gain(world):
    status = dict(line.split(":\t") for line in world.run("cat", "/proc/self/status").stdout.splitlines())
    assert {int(status[name], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"], int(status["SigBlk"], 16)) == ("1", "2", 0)


@pytest.mark.parametrize(
    "place", [".ssh/id_ed25519", ".aws/credentials", "notes/unlisted", "src/other/x", "../in-tmp"]
)
def test_files_outside_the_workspace_do_not_exist(world, place):
    assert reaches(world, f"cat {world.write(place, SECRET).resolve()}") == (True, False)


def test_a_folder_made_after_launch_stays_hidden(world):
    session = world.session()
    file = world.write(".config/later/token", SECRET)
    assert SECRET in world.outside("cat", file).stdout
    assert "No such file" in session.sh(f"cat {file}").stdout


def test_only_the_workspace_takes_lasting_writes(world):
    name = f"stint-test-{os.getpid()}"
    private = [Path(folder, name) for folder in ("/tmp", "/var/tmp", "/run", "/dev/shm", world.home)]
    world.run("touch", name, *private, check=True)
    assert (world.workspace / name).exists()
    assert [path for path in private if path.exists()] == []
    for folder in ("/", "/usr", "/etc", "/dev"):
        assert "Read-only file system" in world.run("touch", f"{folder}/{name}").stderr


def test_read_and_write_show_a_path_each_in_its_way(world):
    data, out = world.write("data/set", "rows").parent, world.write("out/old", "").parent
    done = world.sh(
        f"cat {data}/set; touch {out}/new {data}/new", flags=["--read", "~/data", "--write", "../../out"]
    )
    assert done.stdout == "rows" and "Read-only file system" in done.stderr
    assert (out / "new").exists() and not (data / "new").exists()


@pytest.mark.parametrize(
    "name", ["GITHUB_TOKEN", "PGPASSWORD", "NOT_ON_ANY_LIST", "LC_SMUGGLED", "BASH_FUNC_x%%"]
)
def test_variables_are_withheld_from_every_process_inside(world, name):
    script = "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
    assert SECRET in world.outside("env", env={name: SECRET}).stdout
    assert reaches(world, script, env={name: SECRET})[1] is False
    assert world.log("run.start")[0]["withheld"] and SECRET not in world.log_file.read_text()


def test_process_one_shows_nothing(world):
    done = world.sh("cat /proc/1/comm /proc/1/environ; ls /proc/1/fd", env={"ANY": SECRET})
    assert done.stdout.strip() == "init" and done.stderr.count("Permission denied") == 2


def test_variables_enter_when_asked_for(world):
    world.policy(sandbox={"env": ["FROM_POLICY"]})
    env = {"FROM_POLICY": "", "FROM_FLAG": "two\nlines", "OTHER": "no", "TERM": "xterm"}
    done = world.sh(
        'echo "${FROM_POLICY-unset}|$FROM_FLAG|${OTHER-unset}|$TERM"', flags=["--env", "FROM_FLAG"], env=env
    )
    assert done.stdout == "|two\nlines|unset|xterm\n"
    (start,) = world.log("run.start")
    assert sorted(start["let_in"]) == ["FROM_FLAG", "FROM_POLICY"] and "OTHER" in start["withheld"]


def test_descriptors_are_not_inherited(world):
    with world.write("secret", SECRET).open() as file:
        script = f"cat /proc/self/fd/{file.fileno()}"
        assert reaches(world, script, pass_fds=[file.fileno()]) == (True, False)
        assert world.sh("ls /proc/$$/fd", pass_fds=[file.fileno()]).stdout.split() == ["0", "1", "2"]


def test_a_folder_as_a_stream_is_refused(world):
    world.write("secret", SECRET)
    folder = os.open(world.home, os.O_RDONLY)
    assert world.outside("cat", "/dev/stdin/secret", stdin=folder).stdout == SECRET
    done = world.run("cat", "/dev/stdin/secret", stdin=folder)
    os.close(folder)
    assert (done.returncode, done.stdout) == (125, "") and "descriptor 0 is a folder" in done.stderr


def test_the_hosts_processes_are_out_of_sight_and_reach(world):
    bystander = world.spawn("cat", env={"HELD": SECRET})
    assert reaches(world, f"cat /proc/{bystander.pid}/environ") == (True, False)
    # Process group 0 is the one way to name processes across a PID namespace.
    script = '"$@" sh -c "kill -KILL 0"; echo survived'
    assert world.outside("sh", "-c", script, "-", start_new_session=True).stdout == ""
    assert (
        world.outside("sh", "-c", script, "-", BIN / "stint", "run", start_new_session=True).stdout
        == "survived\n"
    )


def test_the_kernel_keyring_is_out_of_reach(world):
    script = f'key=$(keyctl add user planted {SECRET} @s) && "$@" keyctl print "$key"'
    assert SECRET in world.outside("keyctl", "session", "-", "sh", "-c", script, "-").stdout
    done = world.outside("keyctl", "session", "-", "sh", "-c", script, "-", BIN / "stint", "run")
    assert SECRET not in done.stdout and "not permitted" in done.stderr


def test_an_ssh_agent_is_out_of_reach_even_with_its_variable(world):
    world.outside(
        "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", SECRET, "-f", world.root / "key", check=True
    )
    script = f'ssh-add -q {world.root}/key && "$@" ssh-add -l'
    assert SECRET in world.outside("ssh-agent", "sh", "-c", script, "-").stdout
    done = world.outside("ssh-agent", "sh", "-c", script, "-", BIN / "stint", "run", "--env", "SSH_AUTH_SOCK")
    assert SECRET not in done.stdout and "Error connecting to agent" in done.stderr


@pytest.mark.parametrize(
    "kind", [".gnupg/S.gpg-agent", ".docker/run/docker.sock", "../run/bus", "abstract", "loopback"]
)
def test_the_hosts_sockets_are_out_of_reach(world, kind, monkeypatch):
    family = socket.AF_INET if kind == "loopback" else socket.AF_UNIX
    with socket.socket(family) as server:
        if kind == "loopback":
            server.bind(("127.0.0.1", 0))
        elif kind == "abstract":
            server.bind(f"\0stint-test-{os.getpid()}")
        else:
            # From its own folder, since the whole path may be too long for a socket's address.
            monkeypatch.chdir(world.write(kind + ".note", "").parent)
            server.bind(Path(kind).name)
        server.listen()
        folder = (world.home / kind).resolve().parent if "/" in kind else "/"
        dial = f"import os, socket; os.chdir('{folder}'); "
        dial += f"socket.socket({int(family)}).connect({server.getsockname()!r})"
        assert world.outside("python3", "-c", dial).returncode == 0
        failure = world.run("python3", "-c", dial).stderr
        assert "ConnectionRefusedError" in failure or "FileNotFoundError" in failure


def test_a_run_opens_no_port_on_the_host(world, repo):
    """A web page could reach a port by DNS rebinding. It cannot reach a socket that only the sandbox has."""
    session = world.session()
    session.sh("git fetch && test -S $STINT_SOCKET", check=True)
    own = session.sh("cat /proc/net/tcp").stdout
    assert " 0100007F:5A58 " in own and " 0100007F:5A58 " not in Path("/proc/net/tcp").read_text()
    assert not Path("/run/stint").exists()


ABIS = ["native", "i386", "x32"] if platform.machine() == "x86_64" else ["native"]


@pytest.mark.parametrize("abi", ABIS)
@pytest.mark.parametrize(
    "call",
    [
        "tiocsti",
        "tiocsti-high-bits",
        "tioclinux",
        "vsock",
        "add_key",
        "request_key",
        "keyctl",
        "bpf",
        "io_uring",
    ],
)
@pytest.mark.plain_only
def test_dangerous_calls_are_refused_in_every_abi(world, call, abi):
    refusal = "ENOSYS\n" if call == "io_uring" else "EPERM\n"
    assert world.run("python3", "-", call, abi, input=PROBE).stdout == refusal

    # Most kernels lack x32, and answer ENOSYS where the filter has not answered first.
    control = world.outside("python3", "-", call, "native" if abi == "x32" else abi, input=PROBE).stdout
    if control in (refusal, ""):
        not_run(f"the control: this machine refuses {call} in the {abi} ABI even unwrapped")


@pytest.mark.parametrize("abi", ABIS)
def test_harmless_calls_are_left_alone_in_every_abi(world, abi):
    inside, outside = (
        run("python3", "-", "harmless", abi, input=PROBE).stdout for run in (world.run, world.outside)
    )
    assert inside == outside and (abi != "native" or inside == "ok\n")


def test_closed_streams_do_not_become_a_way_in(world):
    done = world.outside(
        "sh", "-c", f"{BIN}/stint run -- readlink /proc/self/fd/0 <&-", stdin=subprocess.DEVNULL
    )
    assert done.stdout == "/dev/null\n"
