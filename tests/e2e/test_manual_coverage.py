"""The manual leaves out no key of the policy, and no field of a run's records."""

import json
import re

from harness.helps import SHARE
from harness.manual import DOCS, follow

RECORD_PAGES = ["approvals.md", "log-keeping.md", "log.md", "network.md", "record.md", "rules.md"]
WORK = """
echo "all:" >Makefile && git add Makefile && git commit -qm Build && git push -q origin HEAD:agent/fix
git push -q origin HEAD:main
git ls-remote https://forge.test/acme/other
curl -s https://forge.test/api/v3/repos/acme/api/issues -d '{"title": "a"}'
curl -s https://forge.test/api/v3/gists -d {}
curl -s https://unlisted.test/
echo planted >.envrc
stint note --tool test hello
stint ask why
true
"""


def words_in_code(pages):
    text = "".join(page.read_text() for page in pages)
    return {word for code in re.findall(r"```.*?```|`.*?`", text, re.S) for word in re.findall(r"\w+", code)}


def keys_in(schema):
    if isinstance(schema, list):
        return {key for item in schema for key in keys_in(item)}
    if not isinstance(schema, dict):
        return set()
    return {*schema.get("properties", {}), *keys_in(list(schema.values()))}


def test_every_key_of_the_policy_is_in_the_manual():
    keys = keys_in(json.loads((SHARE / "stint/policy.schema.json").read_text()))
    assert len(keys) > 100 and keys - words_in_code(DOCS.glob("*.md")) == set()


def test_every_field_of_a_runs_records_is_in_the_manual(world, forge):
    world.use_forge(forge, deliver=None, permissions={"contents": "write", "issues": "write"})
    world.checkout(forge)
    world.write(world.workspace / "work.sh", WORK)
    world.write(world.workspace / ".stint.yaml", "version: 1\n")
    follow(world, "script -qec 'stint run --transcript -- sh work.sh' /dev/null")
    follow(world, "stint allow a.test; stint pin; stint trust; stint log checkpoint")

    known = words_in_code(DOCS / page for page in RECORD_PAGES)
    records = world.log()
    assert len({record["event"] for record in records}) >= 18
    assert {(record["event"], field) for record in records for field in record if field not in known} == set()
