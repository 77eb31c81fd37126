"""How the installed programs are built."""

import pytest

from harness import BIN

PROGRAMS = sorted(
    path for path in [*BIN.iterdir(), *(BIN.parent / "libexec/stint").iterdir()] if path.is_file()
)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_a_program_is_hardened(world, program):
    listing = world.outside(
        "readelf", "--wide", "--segments", "--dynamic", "--symbols", program, check=True
    ).stdout
    (stack,) = [line for line in listing.splitlines() if "GNU_STACK" in line]
    assert " RW " in stack and "GNU_RELRO" in listing and "Flags: NOW PIE" in listing
    assert "__stack_chk_fail" in listing


def test_stint_loads_none_of_the_providers_libraries(world):
    def loads(program):
        listing = world.outside("readelf", "--wide", "--dynamic", program, check=True).stdout
        return [name for name in ("libcurl", "libssl", "libcrypto", "libexpat") if f"[{name}." in listing]

    assert loads(BIN / "stint") == [] and len(loads(BIN.parent / "libexec/stint/stint-broker")) == 4
