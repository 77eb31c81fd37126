"""./dev demo: the main job in a throwaway home, against a stand-in for GitHub. It fails if a step does."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BIN, World
from harness.nx import Victim
from standins.forge import Forge
from standins.web import Web

SECRETS = {
    ".ssh/id_ed25519": "dummy-ssh-key\n",
    ".aws/credentials": "[default]\naws_secret_access_key = dummy-aws-key\n",
    ".npmrc": "//registry.test/:_authToken=dummy-npm-token\n",
    "src/api/.env": "DATABASE_PASSWORD=dummy-database-password\n",
    "src/payroll/notes.txt": "dummy-payroll-secret\n",
}


def show(world: World, heading: str, command: str, *, works: bool = True) -> str:
    if heading:
        print(f"\n== {heading}")
    print(f"$ {command}", flush=True)
    done = world.outside("sh", "-c", command, stderr=subprocess.STDOUT)
    print(done.stdout.replace(str(world.home), "~"), end="", flush=True)
    expect((done.returncode == 0) == works, f"that should have {'worked' if works else 'been refused'}")
    return done.stdout


def expect(condition: bool, problem: str) -> None:
    if not condition:
        sys.exit(f"demo: {problem}")


def steal(world: World, port: int) -> None:
    for path, content in SECRETS.items():
        world.write(path, content)
    shutil.copyfile(Path(__file__).with_name("thief.sh"), world.workspace / "thief.sh")
    unwrapped = show(world, "A thieving script, as it runs today", f"sh thief.sh {port}")
    wrapped = show(world, "The same script under stint", f"stint run -- sh thief.sh {port}")
    expect("nothing" not in unwrapped and "dummy-" not in wrapped, "it should find everything, then nothing")


def push(world: World, forge: Forge) -> None:
    work = "git switch -qc agent/fix && git commit -q --allow-empty -m Fix && git push -u origin HEAD"
    show(world, "Ordinary work, on tokens for this repository alone", f"stint run -- sh -c '{work}'")
    for heading, command in {
        "Another repository of the same organisation": f"clone {forge.add_repo('acme/payroll').url} /tmp/x",
        "A push to main": "push origin HEAD:main",
        "Deleting a colleague's branch": "push origin --delete feature",
    }.items():
        show(world, heading, f"stint run -- git {command}", works=False)
    expect(all(token.revoked for token in forge.tokens), "every token should have been revoked")


def report() -> None:
    with tempfile.TemporaryDirectory() as folder, Forge(check_schemas=False) as forge, Web() as collector:
        world = World(Path(folder))
        world.env["PATH"] = f"{BIN}:{world.env['PATH']}"
        Victim(world, forge, collector)
        show(world, "An install script like the one in nx", "stint run -- sh postinstall.sh >/dev/null 2>&1")
        expect(
            "Refused requests: 3" in show(world, "", "stint report"), "the report should show each refusal"
        )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Forge(check_schemas=False) as forge:
        world = World(Path(folder))
        world.env.update(PATH=f"{BIN}:{world.env['PATH']}", GITHUB_TOKEN="dummy-github-token")
        world.use_forge(forge, deliver=None)
        repo = world.checkout(forge)
        repo.git("branch", "feature", "main")
        print(f"A throwaway home with dummy secrets, and a checkout of {repo.url} on a stand-in for GitHub.")
        with Web("dummy-local-admin") as web:
            steal(world, web.port)
        push(world, forge)
        show(
            world,
            "The log",
            "stint log | grep -v -e ' run\\.' -e ' egress ' -e ' exec ' | cut -c 12-30,38-170",
        )
        show(world, "", "stint log verify")
    report()


main()
