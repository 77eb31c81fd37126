"""Includes point one way."""

import graphlib
import re
from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]
SOURCE = TOP / "source" if (TOP / "source").is_dir() else TOP

# Each program's layers, from the bottom up. A file includes from its own layer, and from those before it. A
# layer lists folders, and by name the modules that the folders around them are built on.
COMMON = ["common/", "common/policy/"]
STACKS = {
    "helper": ["common/", "helper/"],
    "broker": [
        *COMMON,
        "providers/",
        "broker/forge/",
        "broker/gateway/",
        "broker/input broker/lease broker/ledger broker/worker",
        "broker/approval/",
        "broker/log/",
        "broker/service/caller broker/service/counts broker/service/metrics",
        "broker/service/oidc/",
        "broker/service/store/",
        "broker/service/ broker/service/octo/",
        "broker/admin/",
        "broker/",
    ],
    "scrubber": [
        *COMMON,
        "scrubber/plan/harmless scrubber/plan/mounts scrubber/plan/written",
        "scrubber/settings/",
        "scrubber/git/ scrubber/plan/workspace",
        "scrubber/plan/ scrubber/home/ scrubber/workspace/ scrubber/setup/shims",
        "scrubber/sandbox/",
        "scrubber/workspace/keeper/ scrubber/record/",
        "scrubber/sandbox/build scrubber/sandbox/diagnose scrubber/sandbox/launch",
        "scrubber/",
        "scrubber/commands/ scrubber/report/ scrubber/setup/",
        "scrubber/main",
    ],
}


def layer_of(path, stack):
    """By the longest name that fits. -1 if it is no part of this program."""
    module = path.rpartition(".")[0]
    fits = [
        (len(name), index)
        for index, layer in enumerate(stack)
        for name in layer.split()
        if name == module or (name.endswith("/") and path.startswith(name))
    ]
    return max(fits)[1] if fits else -1


def wrong_ways(includes):
    return sorted(
        {
            (path, header)
            for stack in STACKS.values()
            for path, headers in includes.items()
            for header in headers
            if layer_of(path, stack) >= 0 and not 0 <= layer_of(header, stack) <= layer_of(path, stack)
        }
    )


@pytest.fixture(scope="module")
def includes():
    """Without the headers that the build makes."""
    folders = ("common", "providers", *STACKS)
    files = {
        str(file.relative_to(SOURCE)): file for name in folders for file in (SOURCE / name).rglob("*.[ch]")
    }
    assert len(files) > 100
    return {
        path: [
            header for header in re.findall(r'^#include "(.*)"', file.read_text(), re.M) if header in files
        ]
        for path, file in files.items()
    }


def test_no_file_includes_from_a_layer_above_it_or_from_another_program(includes):
    assert wrong_ways(includes) == []


def test_no_header_leads_back_to_itself(includes):
    graphlib.TopologicalSorter(includes).prepare()


@pytest.mark.parametrize(
    "path, header",
    [
        ("common/io.c", "common/policy/policy.h"),
        ("helper/init.c", "broker/desk.h"),
        ("broker/gateway/main.c", "broker/lender.h"),
        ("scrubber/main.c", "providers/http.h"),
        ("scrubber/plan/written.c", "scrubber/plan/plan.h"),
    ],
)
def test_an_include_the_wrong_way_is_found(path, header):
    assert wrong_ways({path: [header, "common/buf.h"]}) == [(path, header)]
