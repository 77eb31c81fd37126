"""./dev turns off the servers that it installs. A folder plays systemd's, and functions play apt and root."""

from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]
INSTALL = """cd "$1"; . scripts/common.sh; . scripts/deps.sh
UNIT_DIR=$2 STATUS=$3
systemctl() { :; }
as_root() { echo "$*"; }
apt_get() { touch "$UNIT_DIR"/{nginx,rsyslog}.service; return "$STATUS"; }
apt_install nginx rsyslog
"""


@pytest.mark.parametrize("status", [0, 100], ids=["installed", "half installed"])
def test_a_new_service_is_turned_off_and_the_machines_own_is_left_alone(world, status):
    units = world.write("units/rsyslog.service", "").parent
    done = world.outside("bash", "-c", INSTALL, "dev", TOP, units, str(status))
    assert done.returncode == status and done.stdout.startswith("systemctl --quiet disable nginx.service\n")
    assert "rsyslog" not in done.stdout and "postgresql" not in done.stdout
