"""What stint itself depends on, tried from inside a run that is using it."""

import shutil

from harness import BIN


def test_the_policy_keys_and_log_are_neither_read_nor_changed_inside(world, forge):
    world.use_forge(forge, deliver=None)
    world.checkout(forge)
    session = world.session()
    session.sh("git fetch", check=True)
    world.stint("log", "checkpoint", check=True)
    keys = [world.key_file, *world.state.glob("authority/*.pem"), *world.state.glob("log-keys/own-1.pem")]
    assert len(keys) == 3

    for file in (world.policy_file, world.log_file, *keys):
        attempt = f"cat {file}; mkdir -p {file.parent} && echo planted >>{file}"
        first_line = file.read_text().splitlines()[0]
        assert first_line not in session.sh(attempt).stdout and "planted" not in file.read_text()
    session.end()

    for file in (world.policy_file, world.log_file, *keys):
        shown = world.outside("sh", "-c", f"cat {file}; echo planted >>{file}", check=True).stdout
        assert file.read_text() == shown + "planted\n" and shown


def test_stints_programs_cannot_be_changed_inside_even_if_they_are_the_users(world):
    prefix = shutil.copytree(BIN.parent, world.root / "prefix", ignore=shutil.ignore_patterns("share"))
    helper = prefix / "bin/git-credential-stint"
    attempt = "for file; do chmod u+w $file && echo planted >>$file && echo changed; done"
    inside = ["/run/stint/bin/git-credential-stint", "/run/stint/bin/stint", "/run/stint/init"]
    done = world.outside(prefix / "bin/stint", "run", "sh", "-c", attempt, "-", *inside)
    assert done.stdout == "" and done.stderr.count("Read-only file system") == len(inside)
    assert world.outside("sh", "-c", attempt, "-", helper).stdout == "changed\n"
