"""The ways to a person: a real terminal, a real notification daemon, and approve.command."""

import json
import os
import subprocess

import pytest

from harness import BIN, wait_until
from harness.bus import start_bus
from harness.person import Job
from harness.processes import is_running
from harness.terminal import Pane

PROMPT = "Allow it?"


@pytest.fixture
def pane(world, person):
    with Pane(world) as made:
        made.enter("stint approve")
        made.expect("Ctrl-D leaves")
        yield made


def type_answer(pane, about, answer):
    wait_until(lambda: PROMPT in pane.screen().partition(about)[2], f"the prompt for {about}")
    pane.enter(answer)


def test_a_push_in_one_terminal_is_answered_in_another(world, forge, person, pane):
    world.use_forge(forge, deliver=None)
    repo = world.checkout(forge)
    world.git("commit", "--allow-empty", "-m", "Tidy\x1b[2J\x1b[H\x1b]0;owned\x07\u202eup\rRequest 0")
    pane.tmux(
        "new-window", "-c", world.workspace, f"{BIN}/stint run -- git push origin HEAD:main; echo end=$?; cat"
    )
    pane.expect("which they give with `stint approve` in another terminal")
    pane.enter("once")  # The agent's terminal answers nothing.
    pane.tmux("select-window", "-t", ":0")
    pane.expect(PROMPT)
    screen = pane.screen()
    assert "Ctrl-D leaves" in screen and "Push to forge.test/acme/api" in screen and person.answers() == []
    assert r"    | Tidy\x1b[2J\x1b[H\x1b]0;owned\x07\xe2\x80\xaeup\x0dRequest 0" in screen
    pane.enter("o")
    pane.expect("Answered")
    pane.tmux("select-window", "-t", ":1")
    pane.expect("end=0")
    assert repo.ref("main") == world.git("rev-parse", "HEAD") and person.answers() == [("once", "terminal")]


def test_each_answer_at_the_terminal(world, person, pane):
    run = world.session()
    for text, answer in ("first", "r"), ("second", "15"), ("third", "n Use the staging one"):
        job = Job(run, f"stint ask {text}")
        type_answer(pane, f"| {text}", answer)
        job.status()
    assert "the user said no: Use the staging one" in job.fails()
    assert [answer for answer, _ in person.answers()] == ["run", "minutes", "no"]

    Job(run, "stint ask fourth")
    for typed in "", "yes", "o no":
        asked = pane.screen().partition("| fourth")[2].count(PROMPT) or 1
        type_answer(pane, "| fourth", typed)
        wait_until(lambda: pane.screen().partition("| fourth")[2].count(PROMPT) > asked, "the question again")
    pane.enter("s")
    Job(run, "stint ask fifth")
    pane.expect("| fifth")
    assert len(person.waiting()) == 2
    wait_until(lambda: PROMPT in pane.screen().partition("| fifth")[2])
    pane.keys("C-d")
    pane.expect_prompt()


def test_what_was_typed_for_one_request_does_not_answer_the_next(world, person, pane):
    run = world.session()
    Job(run, "stint ask harmless")
    pane.expect(PROMPT)
    job = Job(run, "stint ask harmful")
    person.wait_for(2)
    pane.tmux("send-keys", "-l", "o")
    pane.expect("(skip): o")
    person.answer("--no")
    pane.expect("That request is over")
    type_answer(pane, "| harmful", "")
    wait_until(lambda: pane.screen().partition("| harmful")[2].count(PROMPT) == 2, "the question again")
    pane.enter("n")
    job.fails()


def bot(world, script):
    world.policy(
        approve={"command": f"{world.write('bin/bot', f'#!/bin/sh{os.linesep}{script}', 0o755)} 'a word'"}
    )


def test_a_command_gets_the_request_and_answers_even_in_ci(world):
    bot(
        world,
        f'cat >{world.root}/request; echo "$1 $PWD" >{world.root}/how; '
        """echo '{"answer": "5m", "who": "@ops"}'""",
    )
    world.sh("stint ask --tool deploy to staging", check=True)
    request, (record,) = json.loads((world.root / "request").read_text()), world.log("approval")
    assert (request["v"], request["id"], request["lines"][1]) == (1, record["id"], "  | deploy: to staging")
    assert (record["answer"], record["by"], record["who"]) == ("minutes", "command", "@ops")
    assert (world.root / "how").read_text() == "a word /\n"


@pytest.mark.parametrize(
    "script, words",
    [
        ("echo no not on a Friday", "the user said no: not on a Friday"),
        ("echo once; exit 1", "approve.command failed"),
        ("echo yes", "approve.command failed"),
        ("echo 200", "approve.command failed"),
        ("echo once upon a time", "approve.command failed"),
        ("echo once; seq 2000", "approve.command failed"),
    ],
)
def test_anything_but_a_plain_yes_from_a_command_is_a_no(world, script, words):
    bot(world, f"echo bots-secret >&2; {script}")
    done = world.sh("stint ask deploy")
    assert done.returncode == 1 and words in done.stderr and "bots-secret" not in done.stderr


def test_a_command_may_only_pass_the_request_on(world, person):
    bot(world, f"cat >{world.root}/request")
    job = Job(world.session(), "stint ask deploy")
    wait_until((world.root / "request").exists)
    person.answer("--once")
    job.succeeds()


def test_a_command_is_ended_once_its_request_is_over(world, person):
    bot(world, f"trap '' TERM; echo $$ >{world.root}/new; mv {world.root}/new {world.root}/pid; sleep 600")
    job = Job(world.session(), "stint ask deploy")
    wait_until((world.root / "pid").exists)
    person.answer("--no")
    job.fails()
    wait_until(lambda: not is_running(int((world.root / "pid").read_text())), "the command to end")


def test_a_command_that_a_sandbox_could_change_stops_the_run(world):
    bot(world, "echo once")
    assert "approve.command: refusing" in world.run("true", flags=["--write", world.home / "bin"]).stderr
    world.run("true", check=True)
    world.policy(approve={"command": "no-such-bot"})
    assert "approve.command: its command was not found" in world.run("true").stderr
    world.policy(approve={"command": world.write(world.workspace / "bot", "#!/bin/sh\necho once", 0o755)})
    assert "where a sandbox has been able to write" in world.run("true", cwd=world.home / "bin").stderr


class Desktop:
    """dunst, on a screen and a bus of its own. Its menu presses the button that a file names."""

    def __init__(self, world, runtime):
        self.world = world
        self.button = world.root / "button"
        start_bus(world, runtime)

    def start(self):
        quiet = {"stderr": subprocess.DEVNULL}
        self.screen = self.world.spawn(
            "Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-nolisten", "unix", **quiet
        )
        display = f":{self.screen.stdout.readline().strip()}"
        menu = self.world.write("../menu", f'#!/bin/sh\ngrep -F "#$(cat {self.button}) ("\n', 0o755)
        settings = self.world.write("../dunstrc", f"[global]\nmarkup = full\ndmenu = {menu}\n")
        self.world.spawn(
            "dunst", "-config", settings, env={"DISPLAY": display}, stdout=subprocess.DEVNULL, **quiet
        )
        wait_until(lambda: self.world.outside("dunstctl", "count").returncode == 0, "dunst")

    def control(self, *words):
        return self.world.outside("dunstctl", *words, check=True).stdout.strip()

    def expect(self, count):
        wait_until(lambda: self.control("count", "displayed") == str(count), f"{count} notifications")

    def press(self, label):
        self.expect(1)
        self.button.write_text(label)
        self.control("context")
        self.expect(0)


@pytest.fixture
def desktop(world, person, tmp_path_factory):
    return Desktop(world, tmp_path_factory.mktemp("bus"))


def test_the_buttons_of_a_desktop_notification(world, person, desktop):
    desktop.start()
    run = world.session()
    for label, status in ("Once", 0), ("For this run", 0), ("For 15 minutes", 0), ("No", 1):
        job = Job(run, f"stint ask '<a href=\"x\">{label}</a>'")
        desktop.press(label)
        assert job.status() == status
    assert person.answers() == [(answer, "desktop") for answer in ("once", "run", "minutes", "no")]

    # Closing it is no answer, and an answer from elsewhere takes it off the screen.
    Job(run, "stint ask '<b>closed</b>'")
    desktop.expect(1)
    desktop.control("close")
    desktop.expect(0)
    assert "| &lt;b&gt;closed&lt;/b&gt;" in desktop.control("history")
    person.answer("--no")
    Job(run, "stint ask elsewhere")
    desktop.expect(1)
    shown = person.next()

    # Another client of the bus cannot press a button.
    for number in range(1, 12):
        signal = ["/org/freedesktop/Notifications", "org.freedesktop.Notifications.ActionInvoked"]
        world.outside("dbus-send", "--type=signal", *signal, f"uint32:{number}", "string:run", check=True)
    world.stint("approve", shown["id"], "--no", check=True)
    desktop.expect(0)
    run.end()


def test_a_bus_with_no_daemon_leaves_the_terminal(world, person, desktop):
    run = world.session()
    job = Job(run, "stint ask deploy")
    assert "run `stint approve`" in next(line for line in run.process.stderr if "waits" in line)
    person.answer("--once")
    job.succeeds()
