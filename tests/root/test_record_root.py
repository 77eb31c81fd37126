"""The record of a run that root starts, and the parts of it that a site can demand."""

from harness.checkouts import make_repo


def test_roots_programs_and_changes_are_recorded(world):
    make_repo(world)
    world.sh("env PATH=/none:/bin echo two >README", check=True)
    assert [record["program"] for record in world.log("exec")][-1] == "/bin/echo"
    assert [record["argv"][0] for record in world.log("exec")] == ["sh", "env", "echo"]
    assert [(record["path"], record["added"]) for record in world.log("change")] == [("README", 1)]


def test_the_recorder_tells_nothing_of_a_folder_that_the_sandbox_cannot_search(world):
    closed = world.write(world.workspace / "build/closed/present", "").parent
    world.outside("chown", "12345:12345", closed, check=True)
    closed.chmod(0o700)
    for name in ("present", "absent"):
        assert "Permission denied" in world.run("env", closed / name).stderr


def test_a_user_cannot_turn_off_what_the_site_demands(machine):
    machine.world.policy(audit={"exec": False, "require_exec": False, "transcript": False})
    assert "transcript" not in machine.stint("run", "true", check=True).stderr and not machine.world.log(
        "exec"
    )
    machine.policy(audit={"require_exec": True, "transcript": True})
    assert "transcript" in machine.stint("run", "true", check=True).stderr and machine.world.log("exec")
