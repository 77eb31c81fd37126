"""The installed JSON Schema and the validator agree."""

import copy
import json
import re

import jsonschema
import pytest
import yaml

from harness.helps import SHARE
from harness.manual_policies import policies

SCHEMA = json.loads((SHARE / "stint/policy.schema.json").read_text())
CHECKER = jsonschema.Draft7Validator(SCHEMA)
POLICIES = {name: yaml.safe_load(text) for name, text in policies().items()}
USERS = {name: policy for name, policy in POLICIES.items() if "ceiling" not in policy}


def complaint(world, policy):
    world.write(world.policy_file, json.dumps(policy))
    done = world.stint("log")
    return done.stderr if done.returncode else None


def places(value, path=()):
    yield path, value
    for key, inner in (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    ):
        yield from places(inner, (*path, key))


def with_value(policy, path, value):
    top = at = {"": copy.deepcopy(policy)}
    *parents, last = ("", *path)
    for key in parents:
        at = at[key]
    at[last] = value
    return top[""]


def unseen_places():
    """Each kind of place in the manual's policies, once."""
    seen = set()
    for policy in USERS.values():
        for path, value in places(policy):
            kind = (path, value.get("type") if isinstance(value, dict) else None)
            if kind not in seen:
                seen.add(kind)
                yield policy, path, value


def test_it_is_a_schema_and_takes_every_policy_in_the_manual():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert [name for name, policy in POLICIES.items() if not CHECKER.is_valid(policy)] == []


def test_both_refuse_an_unknown_key_and_know_the_same_keys(world):
    known = {
        frozenset(part["properties"])
        for _, part in places(SCHEMA)
        if isinstance(part, dict) and "properties" in part
    }
    compared = 0
    for policy, path, value in unseen_places():
        if not isinstance(value, dict):
            continue
        changed = with_value(policy, path, {**value, "unheard_of": "x"})
        if keys := re.search("the keys here are (.*)", complaint(world, changed) or ""):
            assert not CHECKER.is_valid(changed), path
            assert frozenset(keys[1].split(", ") + ([] if path else ["ceiling"])) in known, path
            compared += 1
    assert compared >= 20


def test_the_schema_refuses_nothing_that_the_validator_takes(world):
    refused = 0
    for policy, path, value in unseen_places():
        if isinstance(value, dict):
            others = [None, *({k: v for k, v in value.items() if k != key} for key in value)]
        else:
            others = (
                [None, *value[:1]] if isinstance(value, list) else [None, json.dumps(value).strip('"'), 7]
            )
        for other in others:
            changed = with_value(policy, path, other)
            if not CHECKER.is_valid(changed):
                assert complaint(world, changed), (path, other)
                refused += 1
    assert refused >= 100


@pytest.mark.parametrize(
    "fault",
    [
        {"version": 2},
        {"sandbox": {"nested": "perhaps"}},
        {"sandbox": {"publish": [70000]}},
        {"audit": {"checkpoint_every": "soon"}},
        {"audit": {"forward": [{"type": "pigeon"}]}},
        {"signing": {"format": "ssh"}},
        {"providers": {"a": {"type": "github-app", "app_id": 1, "key": "a pasted secret"}}},
        {"providers": {"a": {"type": "gitlab", "token": "env:A", "app_id": 1}}},
    ],
    ids=range(8),
)
def test_both_refuse(world, fault):
    assert complaint(world, {"version": 1, **fault}) and not CHECKER.is_valid({"version": 1, **fault})
