"""./dev loads a profile only with consent. A file plays the kernel's switch, and a function plays root."""

from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]
LOAD = """cd "$1"; STINT_LOAD_APPARMOR=$2
. scripts/common.sh; . scripts/apparmor.sh
APPARMOR_SWITCH=$3
as_root() { echo "as root: $*"; cat; }
apparmor_get_consent "$4"; apparmor_load_temporary "$4"
"""


def load(world, consent, restricted="1", program="/opt/bin/stint"):
    switch = world.write("switch", restricted + "\n")
    return world.outside("bash", "-c", "exec </dev/null;" + LOAD, "dev", TOP, consent, switch, program)


def test_with_consent_the_profile_names_that_program(world):
    done = load(world, "yes")
    assert done.returncode == 0
    assert done.stdout.startswith("as root: apparmor_parser --replace")
    assert "/opt/bin/stint" in done.stdout and "userns," in done.stdout


@pytest.mark.parametrize("consent", ["", "no"])
def test_without_consent_nothing_is_loaded(world, consent):
    done = load(world, consent)
    assert (done.returncode, done.stdout) == (1, "")
    assert "STINT_LOAD_APPARMOR=yes" in done.stderr


def test_a_path_that_is_a_pattern_is_refused(world):
    done = load(world, "yes", program="/opt/*/stint")
    assert (done.returncode, done.stdout) == (1, "")


def test_an_unrestricted_machine_is_left_alone(world):
    done = load(world, "yes", restricted="0")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
