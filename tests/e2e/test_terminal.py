"""The terminal and job control, as a person meets them in tmux."""

from harness import wait_until

READER = """sh -c 'echo ready-$((1+1)); while read -r line; do echo "got:$line"; done'"""


def test_the_command_has_a_terminal_and_the_modes_come_back(pane):
    pane.enter(
        """was=$(stty -g); stint run -- sh -c 'test -t 0 -a -t 1 && echo "on $(tty)"; stty raw -echo'"""
    )
    pane.expect("on /dev/pts/0")
    pane.expect_prompt()
    pane.enter('[ "$was" = "$(stty -g)" ] && echo same-$((1+1))')
    pane.expect("same-2")


def test_ctrl_c_ends_the_command_and_its_children(pane):
    pane.enter("stint run -- sh -c 'echo ready-$((1+1)); sleep 1000; echo not-$((1+1))'")
    pane.expect("ready-2")
    pane.keys("C-c")
    pane.expect_prompt()
    pane.enter("echo status:$?")
    pane.expect("status:130")
    assert "not-2" not in pane.screen()


def test_ctrl_z_gives_the_shell_back_and_fg_resumes(pane):
    pane.enter(f"stint run -- {READER}")
    pane.expect("ready-2")
    pane.keys("C-z")
    pane.expect("Stopped")
    pane.enter("echo for-the-host-$((1+1))")
    pane.expect("for-the-host-2")
    pane.enter("clear; fg")
    wait_until(lambda: "for-the-host" not in pane.screen(), "the screen to be cleared")
    pane.expect("stint run")
    pane.enter("again")
    pane.expect("got:again")
    pane.keys("C-d")
    pane.expect("issued 0 tokens")
    assert "got:echo" not in pane.screen()


def test_a_resize_reaches_the_command(pane):
    pane.enter("""stint run -- sh -c 'trap "stty size" WINCH; stty size; while :; do sleep 0.05; done'""")
    pane.expect("50 200")
    pane.tmux("resize-window", "-x", "120", "-y", "40")
    pane.expect("40 120")


def test_a_shell_inside_has_job_control(pane):
    pane.enter("stint run -- env PS1='inside> ' bash --norc")
    pane.expect("\ninside>")
    pane.enter(READER)
    pane.expect("ready-2")
    pane.keys("C-z")
    pane.expect("Stopped")
    pane.enter("echo in:$STINT_SOCKET")
    pane.expect("in:/run/stint")


def test_in_a_pipeline_the_command_gets_keys_only_when_it_reads(pane):
    pane.enter(f"stint run -- {READER} | cat")
    pane.expect("ready-2")
    pane.enter("piped")
    pane.expect("got:piped")
    pane.keys("C-d")
    pane.expect_prompt()

    pane.enter(
        """stint run -- sh -c 'echo up; sleep 1000' | { read -r; echo pager-$((1+1)); """
        """read -r key </dev/tty; echo "pager got:$key"; }"""
    )
    pane.expect("pager-2")
    pane.enter("q")
    pane.expect("pager got:q")


def test_in_the_background_it_cannot_take_the_keyboard(pane, world):
    """A process that shares a terminal can make itself the foreground job, and read what is typed next."""
    world.write(
        world.workspace / "grab.py",
        """import os, signal, time
signal.signal(signal.SIGTTOU, signal.SIG_IGN)
while not os.path.exists("go"):
    time.sleep(0.01)
os.tcsetpgrp(0, os.getpgrp())
print("grabbed", flush=True)
os.read(0, 100)
print("stolen", flush=True)
""",
    )
    pane.enter("stint run -- python3 grab.py & touch go")
    pane.expect("grabbed")
    pane.enter("echo typed-$((1+1))")
    pane.expect("typed-2")
    assert "stolen" not in pane.screen()

    pane.enter("kill %1; wait; rm go; python3 grab.py & sh -c 'touch go; exec sleep 1000'")
    wait_until(
        lambda: pane.keys("Enter") or "stolen" in pane.screen(), "the unwrapped control to steal a line"
    )
