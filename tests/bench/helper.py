"""A cached answer from git-credential-stint inside a run, beside `git credential-cache get` outside."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator

from bench import stopwatch
from bench.measure import interleaved, rounds_or, verdict
from bench.stopwatch import Relayed
from harness import BIN, World
from standins.forge import Forge

ROUNDS = rounds_or(500)
# By their paths: each miss in a search of PATH would be one more exec for the recorder to answer.
GIT = shutil.which("git") or "git"
HELPER = ["/run/stint/bin/git-credential-stint", "get"]
FILL = [GIT, "credential", "fill"]


@contextlib.contextmanager
def cached(world: World, request: str) -> Iterator[None]:
    """git's own cache holds an answer, and is git's helper outside."""
    world.git("config", "--global", "credential.helper", "cache")
    answer = f"{request}username=x-access-token\npassword=dummy\n"
    # The daemon that this starts keeps its streams.
    world.git("credential-cache", "store", input=answer, stderr=subprocess.DEVNULL)
    try:
        if "password=dummy" not in world.git("credential-cache", "get", input=request):
            raise RuntimeError("git's cache has no answer")
        yield
    finally:
        world.git("credential-cache", "exit")


def compare(world: World, request: str, tokens: int) -> None:
    """The peer runs outside, where nothing records its exec. stint's side pays for each of its own."""
    outside = world.spawn(*stopwatch.ARGV)
    inside = world.spawn(BIN / "stint", "run", "--read", stopwatch.TESTS, "--", *stopwatch.ARGV)
    medians = interleaved(
        {
            "git credential-cache get": Relayed(outside, [GIT, "credential-cache", "get"], request),
            "git-credential-stint get": Relayed(inside, HELPER, request),
            "git credential fill, cache": Relayed(outside, FILL, request),
            "git credential fill, stint": Relayed(inside, FILL, request),
        },
        ROUNDS,
    )
    for process in (outside, inside):
        world.finish(process).check_returncode()
    answers = sum(record["program"] == HELPER[0] for record in world.log("exec"))
    if answers < 2 * ROUNDS or len(world.log("issue")) != tokens:
        raise RuntimeError("the helper was not recorded each time, or its answers were not cached")
    world.log_file.unlink()
    cache, helper, cache_by_git, helper_by_git = medians.values()
    verdict("the helper / git's cache", helper / cache, bar=1, goal=0.6)
    verdict("each as git calls it", helper_by_git / cache_by_git)


def run(world: World, forge: Forge) -> None:
    world.checkout(forge)
    request = world.write(world.workspace / "request", f"protocol=https\nhost={forge.host}\npath=acme/api\n")
    for what, deliver, tokens in (("a stand-in, the default", None, 0), ("a real token", "token", 1)):
        print(f"  The answer is {what}:")
        world.use_forge(forge, deliver=deliver)
        with cached(world, request.read_text()):
            compare(world, str(request), tokens)
