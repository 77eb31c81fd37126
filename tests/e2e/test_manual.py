"""The manual's commands run, its policies load, its links lead somewhere, and the demo does what it says."""

import re
from pathlib import Path

import pytest

from harness import BIN
from harness.helps import all_commands, options_of
from harness.manual import DOCS, examples, follow
from harness.manual_policies import PAGES, policies
from harness.postgres import Postgres
from harness.service import RESOURCE
from standins.issuer import AUDIENCE

TOP = Path(__file__).parents[2]
SOURCE = TOP / "source" if (TOP / "source").is_dir() else TOP
POLICIES = policies()

AFTER_A_RUN = [
    "../README.md",
    "each-agent.md",
    "log-keeping.md",
    "log.md",
    "record.md",
    "report.md",
    "troubleshooting.md",
]
# The other pages that have commands, and what runs those.
RUN_BY = {
    "containers.md": "test_containers.py",
    "getting-started.md": "test_init.py",
    "helper.md": "test_standing.py",
    "install.md": "../install/test_installed.py",
    "remote.md": "test_login.py",
    "service-operations.md": "test_manual.py",
    "service.md": "test_manual.py",
}
NOT_COMMANDS = ("stint checkpoint 1", "stint needs Linux")


def scripts(page):
    return re.findall(r"^```(?:sh|console)\n(.*?)^```", page.read_text(), re.S | re.M)


def replaced(script, values):
    return re.sub("|".join(map(re.escape, values)), lambda found: str(values[found[0]]), script)


def test_every_page_with_commands_has_a_test():
    pages = {page.name for page in PAGES if scripts(page)} - {"fuzzing.md"}  # It needs clang.
    assert pages == {Path(name).name for name in [*AFTER_A_RUN, *RUN_BY]}
    assert all((Path(__file__).parent / test).exists() for test in RUN_BY.values())


@pytest.mark.parametrize("page", AFTER_A_RUN)
def test_the_commands_of_a_page(world, forge, repo, page):
    for agent in ("claude", "codex", "gemini", "aider", "my-agent"):
        world.write(world.workspace / "bin" / agent, "#!/bin/sh\necho started\n", 0o755)
    world.env["PATH"] = f"{world.workspace}/bin:{world.env['PATH']}"
    world.use_forge(forge, deliver=None)
    work = "git commit -q --allow-empty -m Fix && git push -q origin HEAD:agent/fix"
    follow(world, f"script -qec \"stint run --transcript -- sh -c '{work}'\" /dev/null")
    run = world.log("run.start")[0]["run"]
    values = {
        "/media/safe/": f"{world.root}/",
        "--key log.pub export.jsonl": f"--key {world.root}/log.pub {world.log_file}",
        "leaked.txt": world.write("leaked.txt", forge.tokens[0].value),
        "3f2a9c1": world.git("rev-parse", "--short", "HEAD"),
        "--repo acme/api": f"--repo {forge.host}/acme/api",
        **dict.fromkeys(["9be2", "3f9c", "RUN"], run),
        # It finds the App's key, and so exits with 1.
        "stint scan": "stint scan || [ $? = 1 ]",
    }
    # tests/install has the commands that install, and test_init*.py those that set up.
    blocks = [script for script in scripts(DOCS / page) if not re.search(r"/dev |stint init", script)]
    assert blocks
    for script in blocks:
        script = replaced(script, values)
        follow(world, f"script -qec '{script}' /dev/null" if "asciinema" in script else script)


def test_the_commands_of_the_services_pages(site):
    world = site.world
    key = world.outside("openssl", "genpkey", "-algorithm", "ed25519", check=True).stdout
    world.policy(audit={"key": f"file:{world.write('keys/log.pem', key, 0o600)}"})
    with Postgres() as postgres:
        site.use_database(postgres.create())
        site.start()
        world.write(".curlrc", f'connect-to = "::127.0.0.1:{site.port}"\ncacert = "{site.ca_file}"\nfail\n')
        world.write(world.workspace / "id-token", site.issuer.token())
        refused = site.exchange(site.issuer.token(), resource="https://forge.test/other/api")
        request = re.search(r"req_\w+", refused.body.decode() + str(refused.headers))[0]
        values = {
            "sts.example.com": AUDIENCE,
            "https://github.com/acme/api": RESOURCE,
            "/etc/stint/service.yaml": world.policy_file,
            "req_0123456789abcdef01234567": request,
            "--after 5000": "--after 1",
        }
        # The lines with sudo need a running systemd.
        probe = re.sub("^sudo .*\n", "", examples("service.md", "Deployment")[0], flags=re.M)
        assert (
            "access_token"
            in follow(world, replaced(probe + examples("service.md", "Routes")[0], values)).stdout
        )
        site.stop()
        world.write(world.workspace / "log.pub", world.stint("log", "key", check=True).stdout)
        operating = examples("service-operations.md", "The log in the database")[0]
        assert f"{request}: refused" in follow(world, replaced(operating, values)).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_and_option_that_a_page_names_exists(page):
    mentions = [*re.findall(r"`(stint [^`]*)`", page.read_text()), *scripts(page)]
    commands = all_commands()
    for text in mentions:
        for name, rest in re.findall(r"(?:^|[|;&] |sudo )stint ([a-z]+)\b([^\n|#]*)", text, re.M):
            if name in ("note", "ask", "hook") or text.startswith(NOT_COMMANDS):
                continue
            longer = " ".join([name, *rest.split()[:1]])
            command = longer if longer in commands else name
            assert command in commands, text
            assert set(re.findall(r"--[a-z][\w-]*", rest.split(" -- ")[0])) <= {
                *options_of(command),
                "--help",
            }, text


@pytest.mark.parametrize("name", POLICIES)
def test_a_policy_in_the_manual_loads(world, name):
    if re.search("^ceiling:", POLICIES[name], re.M):
        # The workspace's file reads a ceiling as the site's does.
        world.write(world.workspace / ".stint.yaml", POLICIES[name])
        world.stint("trust", check=True)
    else:
        world.write(world.policy_file, POLICIES[name])
        assert "there is no log yet" in world.stint("log", check=True).stderr


def test_each_message_in_the_troubleshooting_page_is_in_the_source():
    folders = ("broker", "common", "helper", "providers", "scrubber")
    code = "".join(file.read_text() for folder in folders for file in (SOURCE / folder).rglob("*.[ch]"))
    code = re.sub(r'"\s*\\?\n\s*"', "", code)
    quoted = re.findall(r"^\| `(.*?)` \|", (DOCS / "troubleshooting.md").read_text(), re.M)
    assert len(quoted) > 40 and [message for message in quoted if message not in code] == []


def test_each_variable_on_the_agents_page_is_in_that_agents_profile():
    sections = re.split("^## .*", (DOCS / "each-agent.md").read_text(), flags=re.M)[1:-1]
    for section in sections:
        profile = (SOURCE / "profiles" / (re.search(r"stint run -- (\w+)", section)[1] + ".yaml")).read_text()
        assert all(name in profile for name in re.findall(r"`([A-Z_]+)`", section))
    assert len(sections) == 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        if not target.exists():
            target = SOURCE / target.resolve().relative_to(TOP)
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_demo(world):
    done = world.outside(
        "python3", "-B", "-m", "demo", cwd=TOP / "tests", env={"STINT_TEST_BIN": str(BIN)}, check=True
    )
    assert done.stdout.count("[remote rejected]") == 2 and "in one chain" in done.stdout
