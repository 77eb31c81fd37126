"""`stint note`, `stint ask` and `stint hook` inside. test_agents.py has the real agents call the hook."""

import json

import pytest

TOKEN = "ghp_" + "a1B2" * 9


def words(world):
    return [(each.get("tool"), each["text"]) for each in world.log("note") if each.get("source") == "agent"]


def call(tool, **arguments):
    return json.dumps({"hook_event_name": "PreToolUse", "tool_input": arguments, "tool_name": tool})


def test_a_note_is_marked_printable_and_redacted(world):
    world.sh(f"stint note --tool Edit a  b; printf 'one\\n\\033[2J {TOKEN}\\n' | stint note", check=True)
    first, second = words(world)
    assert first == ("Edit", "a b") and second[1].startswith(r"one\x0a\x1b[2J ") and TOKEN not in second[1]


def test_a_note_cannot_pass_for_the_keepers(world):
    world.run("stint", "note", json.dumps({"action": "quarantined", "source": "keeper"}), check=True)
    (record,) = world.log("note")
    assert record["source"] == "agent" and "action" not in record


@pytest.mark.parametrize("content", ["x" * 3_000_000, 'é"\\\n😀' * 100_000], ids=["plain", "escaped"])
def test_a_huge_tool_call_keeps_its_name_and_its_other_fields(world, content):
    world.run("stint", "hook", input=call("Write", file_path="notes.txt", content=content), check=True)
    ((tool, text),) = words(world)
    assert tool == "Write" and text.startswith('{"file_path":"notes.txt"') and len(text) < 10_000


def test_the_hook_asks_about_listed_calls_alone(world):
    world.policy(approve={"tools": ["WebFetch", "*(*npm publish*)"]})
    for text, status in [
        (call("Bash", command="npm test"), 0),
        (call("Read", file_path="WebFetch"), 0),
        (call("Bash", command="cd pkg\nnpm publish --access public"), 2),
        (call("WebFetch", url="https://example.test/"), 2),
        ("{not a call", 2),
    ]:
        done = world.run("stint", "hook", input=text)
        assert done.returncode == status and ("nobody to ask" in done.stderr) == bool(status), text
    assert len(words(world)) == 5
    assert [(each["rule"], each["source"]) for each in world.log("approval")] == [
        ("approve.tools", "agent")
    ] * 3


def test_misuse(world):
    assert "Example" in world.sh("stint ask --help", check=True).stdout
    assert world.sh("stint note --tool").returncode == world.sh("stint log").returncode == 2
    assert "the text is empty" in world.sh("stint ask").stderr
