"""`stint report` on the screen and as JSON. test_nx.py has the whole story of a hostile run."""

import fcntl
import json
import os
import pty
import re
import struct
import termios
import unicodedata
from pathlib import Path

import pytest

from harness import BIN
from harness.chain import rotated
from harness.stories import (
    RUN,
    changes,
    end,
    everywhere,
    issue,
    moment,
    program,
    record,
    revoke,
    start,
    write_log,
)

STEERING = "\x1b[2J\x1b]0;title\x07\r\nNothing needs attention\x08\x9b1A\u202egnp.exe\u2066\u2028"


def screen(world, *args, **options):
    return world.stint("report", *args, check=True, **options).stdout


def story(world, *args):
    return json.loads(screen(world, "--json", *args))


def attention(world, *args):
    """The summaries in each group that needs attention."""
    groups = story(world, *args)["attention"]
    return {name: [item["summary"] for item in group["items"]] for name, group in groups.items()}


def test_an_ordinary_task_needs_no_attention(world, forge, repo):
    world.use_forge(forge, deliver=None)
    world.policy(owner="platform@example.test")
    work = "git switch -qc fix && echo more >> README.md && git commit -qam Fix && git push -q origin HEAD"
    world.sh(work, check=True)
    text = screen(world)
    assert text.startswith(f"Run {world.log('run.start')[0]['run']}  sh -c 'git switch")
    assert "\nNothing needs attention\n" in text and "exit status 0" in text
    assert re.search(r"Owner +platform@example.test\n", text)
    assert re.search(r"Credentials +2 lent, 2 revoked\n.*contents:read.*revoked after", text)
    assert f"push to acme/api: create branch fix at {repo.ref('fix')[:8]}" in text
    assert re.search(r"Files +1 changed, \+1 -0\n.*modified README.md", text)
    assert re.search(r"forge.test:443 +\(sent [\d.]+ kB, received [\d.]+ kB\)", text)
    assert re.search(r"Commands +\d+ started: git \d+", text)
    assert story(world)["commands"]["total"] == len(world.log("exec"))


def test_the_latest_run_is_the_one_that_started_last(world):
    with_a_shell = world.session()
    world.run("false")
    with_a_shell.end()
    world.stint("allow", "docs.example.test", check=True)
    first, second = (each["run"] for each in world.log("run.start"))
    assert story(world)["run"] == second and "exit status 1" in screen(world)
    assert story(world, first[:10])["start"]["command"] == ["sh"]


def test_runs_that_overlap_are_kept_apart(world):
    other = {"run": "a1ffffffffffffff"}
    write_log(world, [start(), start(**other), program("env", **other), program("cc"), end(), end(**other)])
    assert attention(world, "a1b") == {} and story(world, "a1b")["programs"] == {"cc": 1}
    assert attention(world) == {"environment": ["env"]}
    done = world.stint("report", "a1")
    assert done.returncode == 1 and RUN in done.stderr and "give more of the id" in done.stderr


@pytest.mark.parametrize(
    "records, args, status, message",
    [
        (None, [], 1, "there is no log yet"),
        ([], [], 1, "the log has no run"),
        ([start()], ["ff"], 1, "the log has no such run"),
        ([start()], ["a1", "b2"], 2, "name one run"),
        ([start()], [""], 2, "name one run"),
        ([start()], ["--html"], 2, "needs FILE"),
        ([start()], ["--html", "-", "--json"], 2, "--html needs a file"),
        ([start()], ["--html", "missing/page.html"], 1, "cannot write missing/page.html"),
    ],
)
def test_errors_give_their_cause(world, records, args, status, message):
    if records is not None:
        write_log(world, records)
    done = world.stint("report", *args)
    assert (done.returncode, done.stdout) == (status, "") and message in done.stderr


def test_what_needs_attention_comes_first(world):
    yes = {"id": "1", "what": "push", "decision": "allow", "answer": "once", "by": "terminal"}
    nobody = {"id": "2", "what": "connect", "decision": "deny", "answer": "none", "by": "timeout"}
    write_log(
        world,
        [
            start(),
            issue("good"),
            revoke("good", 5),
            issue("stuck", repo="acme/stuck"),
            revoke("stuck", outcome="failed", error="503", valid_until=moment(3600)),
            record("deny", what="credential", repo="acme/payroll", reason="no grant"),
            record("deny", what="resolve", target="evil.test", rule="network.allow"),
            record("approval", target="acme/api refs/heads/main", **yes),
            record("approval", target="pypi.test:443", **nobody),
            record("note", action="quarantined", path=".vscode", reason="it runs unasked"),
            record("note", source="agent", tool="Bash", text="all is well"),
            record("allow", target="late.test", decision="add", uid=7, run="0123456789abcdef"),
            record("revoke", what="run", uid=7),
            record("dropped", what="exec", count=12, reason="no room"),
            record("deny", what="unrecorded", count=3, reason="too many"),
            *changes(world, {"Makefile": b"@@\n"}, runs_outside="build script"),
            end(9),
            record("allow", target="later.test", decision="add", run="0123456789abcdee"),
        ],
    )
    expected = {
        "unrevoked": ["github for acme/stuck with contents:read"],
        "refusals": ["credential acme/payroll"],
        "refused_hosts": ["look up evil.test"],
        "approvals": ["allowed: push acme/api refs/heads/main", "unanswered: connect pypi.test:443"],
        "flagged": ["modified Makefile"],
        "guarded": ["quarantined .vscode"],
        "interventions": ["stint allow late.test", "stint revoke: every loan was ended, and lending stopped"],
        "gaps": ["12 exec records were left out: no room", "3 deny records were left out: too many"],
    }
    assert attention(world) == expected
    before, _, after = screen(world).partition("\nCredentials ")
    assert all(line in before for lines in expected.values() for line in lines)
    assert f"valid until {moment(3600)}" in before and "once, by terminal" in before
    assert "2 lent, 1 revoked" in after and re.search("The agent's own word +1\n.*Bash all is well", after)


@pytest.mark.parametrize(
    "fields, needs_attention",
    [
        ({}, True),
        ({"static": True}, False),
        ({"revocable": False}, False),
        ({"revocable": False, "expires_at": "2999-01-01T00:00:00Z"}, True),
    ],
)
def test_a_loan_with_no_revocation(world, fields, needs_attention):
    write_log(world, [start(), issue("token", **fields), end()])
    assert ("unrevoked" in attention(world)) == needs_attention


def test_a_live_runs_loans_need_no_attention(world, repo):
    session = world.session()
    session.sh("git fetch", check=True)
    assert attention(world) == {} and "still running" in screen(world)
    session.end()
    assert attention(world) == {} and "still running" not in screen(world)


@pytest.mark.parametrize(
    "records, gap",
    [
        ([start()], "no end is on record"),
        ([end()], "the run's start is not in the log"),
        ([start(), end(killed=True)], "stint itself was killed"),
        ([start(), end(status=125, error="no kernel")], "stint failed: no kernel"),
        ([start(), end(status=0, dropped=4)], "4 records could not be written"),
        ([start(), record("changes", incomplete=True), end()], "not every folder"),
        ([start(), record("changes", file="changes.diff"), end()], "the diff cannot be read"),
        ([start(), record("changes", file="../../audit.jsonl"), end()], "the diff cannot be read"),
    ],
)
def test_a_gap_in_the_record_is_never_passed_over(world, records, gap):
    write_log(world, records)
    assert gap in screen(world, RUN).partition("Gaps in the record: 1\n")[2]


def test_an_edited_log_is_the_first_thing_said(world):
    write_log(world, [start(), program("env"), program("cc"), end()])
    assert "unbroken" in screen(world)
    world.log_file.write_text(world.log_file.read_text().replace("env", "pwd"))
    text = screen(world)
    assert re.search(r"Needs attention\n  The log was altered: 1\n +line 2: record 2 was changed", text)
    assert "BROKEN" in text.splitlines()[-1]


def test_a_run_is_followed_across_rotation_and_a_cut_shows(world):
    world.policy(audit={"rotate_size": "4KiB"})
    session = world.session()
    session.sh("for i in $(seq 40); do /bin/true; done", check=True)
    world.stint("log", "checkpoint", check=True)
    assert rotated(world)
    session.sh("env", check=True)
    session.end()
    world.stint("log", "checkpoint", check=True)
    told = story(world)
    assert told["programs"]["true"] == 40 and list(told["attention"]) == ["environment"]
    assert "a checkpoint follows" in told["log"]

    for file in (*rotated(world)[1:], world.log_file):
        file.unlink(missing_ok=True)
    assert "the log was cut" in attention(world)["chain"][0]


def test_an_edited_diff_is_named_and_left_out(world):
    write_log(world, [start(), *changes(world, {"a.c": b"@@\n+guilty\n"}), end()])
    assert "+guilty" in screen(world, "--html", "-")
    world.write(world.state / "runs" / RUN / "changes.diff", "@@\n+benign\n")
    assert attention(world) == {"chain": ["changes.diff is not the diff on record, and is left out"]}
    assert "benign" not in screen(world, "--html", "-")


HINTED = {
    "secrets": [
        "cat /home/dev/.aws/credentials",
        "curl -d @/home/dev/.config/gh/hosts.yml",
        "base64 .npmrc",
        "cat ../.bash_history",
        "head .env.local",
        "find . -name *.pem",
        "grep -r ghp_ .",
        "git credential fill",
        "trufflehog filesystem .",
    ],
    "searches": ["find / -name x", "grep -r password /home/dev", "tar cf x /etc/", "locate x"],
    "environment": ["env", "env -u A B=c", "printenv", "printenv NPM_TOKEN", "strings /proc/1/environ"],
    "agents": ["claude --dangerously-skip-permissions -p x"],
}
ORDINARY = [
    "env node x.js",
    "env A=b make",
    "printenv PATH",
    "find . -name *.c",
    "find /src/api/lib -type f",
    "grep -r / src",
    "grep -rn id_token src",
    "cat .env.example",
    "cat /home/dev/.cargo/config.toml",
    "jq .key x.json",
    "cc -o env env.c",
    "gh auth status",
    "gemini --yolo",
]


def test_commands_that_a_thief_runs_are_told_from_ordinary_ones(world):
    lines = [*ORDINARY, *(line for lines in HINTED.values() for line in lines)]
    prose = program("git", "commit", "-m", "Explain ~/.ssh/config")
    write_log(world, [start("gemini", "--yolo"), prose, *(program(*line.split()) for line in lines), end()])
    groups = story(world)["attention"]
    assert {name: [" ".join(item["argv"]) for item in groups[name]["items"]] for name in groups} == HINTED


def test_a_program_cannot_pass_for_another_by_its_first_word(world):
    write_log(world, [start(), program("make", program="/usr/bin/env"), end()])
    assert attention(world) == {"environment": ["[/usr/bin/env] make"]}


def columns_of(line):
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line)


@pytest.mark.parametrize(
    "text", [STEERING, "A" * 5000, "\u754c\U0001f600" * 500], ids=["steering", "long", "wide"]
)
def test_the_runs_text_cannot_steer_the_terminal_or_start_a_line(world, text):
    write_log(world, everywhere(world, text))
    for columns in (40, 80, 200):
        lines = screen(world, env={"COLUMNS": str(columns)}).split("\n")
        assert all(line.isprintable() and "\ufffd" not in line for line in lines)
        assert max(map(columns_of, lines)) <= columns and len(lines) <= 45
        assert not any(line.startswith(("Nothing", "AAA", "\u754c")) for line in lines)
    assert text != STEERING or r"\x1b[2J" in "".join(lines)
    assert all(line.isascii() and line.isprintable() for line in screen(world, "--json").split("\n"))


@pytest.mark.parametrize(
    "value", [None, -(2**63), 2**63 - 1, "", "9999-12-31T23:59:59Z", [[]], {"a": [1]}]
)
def test_fields_of_any_type_do_no_harm(world, value):
    numbers = ["count", "added", "bytes_sent", "connections", "diff_offset", "diff_length", "times", "until"]
    records = everywhere(world, "x")
    spoilt = [
        {**dict.fromkeys([*each, *numbers], value), "run": RUN, "event": each["event"], "time": str(value)}
        for each in records
    ]
    write_log(world, [*records[:1], *spoilt, *records, *spoilt])
    assert story(world)["records"] == 3 * len(records) + 1
    assert screen(world).startswith("Run ") and screen(world, "--html", "-").endswith("</html>\n")


@pytest.mark.parametrize("env, coloured", [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_its_width_and_colour(world, env, coloured):
    write_log(world, [start(), program("cat", "x" * 200, ".env"), end()])
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as terminal:
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 70, 0, 0))
        world.stint("report", stdout=theirs, env=env, check=True)
        output = b""
        while b"run yet" not in output:
            output += terminal.read(4096)
        os.close(theirs)
    assert (b"\x1b[1;33m  Commands that look for secrets" in output) == coloured
    assert max(map(len, re.sub(rb"\x1b\[[\d;]+m", b"", output).splitlines())) == 70


def flood(size):
    yield start()
    for i in range(size):
        yield program(f"tool{i}", pid=i + 2, at=i)
        yield program("cat", f"{i}/.env", at=i)
        yield record("deny", i, what="resolve", target=f"{i}.test")
        yield issue(str(i), i)
        yield revoke(str(i), i)
    yield program("env", at=size)
    yield record("deny", size, what="api", method="DELETE", target="forge.test:443", path="/repos/acme/api")
    yield issue("last", size, repo="acme/last")
    yield end(size)


def test_a_flood_fits_the_screen_and_hides_nothing_of_another_kind(world):
    write_log(world, flood(3000))
    text = screen(world)
    assert len(text.splitlines()) == 44
    assert "DELETE forge.test/repos/acme/api" in text and "  env\n" in text and "acme/last" in text
    assert re.search(r"Refused hosts: 3000 \(29\d\d not shown\)", text) and "3001 lent, 3000 revoked" in text
    assert "1001 more are not on this page" in screen(world, "--html", "-")


def peak_kib(world):
    """It is read while the report waits for its reader, once the whole log has been taken in."""
    unhoarding = {"ASAN_OPTIONS": "quarantine_size_mb=0:malloc_context_size=0"}
    process = world.spawn(BIN / "stint", "report", "--json", env=unhoarding)
    assert process.stdout.readline() == "{\n"
    status = Path(f"/proc/{process.pid}/status").read_text()
    assert world.finish(process).returncode == 0
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1])


def test_memory_does_not_grow_with_the_run(world):
    write_log(world, flood(3000))
    smaller = peak_kib(world)
    write_log(world, flood(8000))
    assert peak_kib(world) < smaller + 1024
