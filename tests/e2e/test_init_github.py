"""`stint init github`: the manifest flow in Chromium, and importing an App."""

import http.client
import json
import re
from urllib.parse import urlsplit

import pytest

from harness import BIN, wait_until
from harness.browser import Browser
from harness.commands import PUSH
from harness.manual import examples, follow, put_stint_on_path
from harness.standing import read_until
from standins.forge import Forge
from standins.forge.manifests import registrations
from standins.wire import json_response

LEAST = {"contents": "write", "pull_requests": "write"} | dict.fromkeys(
    ["actions", "checks", "statuses", "metadata"], "read"
)


@pytest.fixture
def forge(world):
    """github.com, on a machine with no keyring."""
    with Forge("github.com") as running:
        world.env.update(running.client_env)
        world.env.setdefault("DBUS_SESSION_BUS_ADDRESS", f"unix:path={world.root}/none")
        put_stint_on_path(world)
        yield running


@pytest.fixture
def repo(world, forge):
    """The workspace is a clone of acme/api, where no App is installed."""
    made = world.checkout(forge)
    made.installed = False
    forge.installations.clear()
    return made


@pytest.fixture
def browser(world, forge):
    with Browser(world.root / "browser", forge.connect_to) as running:
        yield running


def press(browser, words):
    browser.wait_for(f"document.readyState == 'complete' && document.body.innerText.includes('{words}')")
    browser.click("#go")


def address(process, start):
    return read_until(process.stdout, f"  {start}").split()[-1]


def get(url, **change):
    parts = urlsplit(url)._replace(**change)
    connection = http.client.HTTPConnection(parts.netloc, timeout=60)
    connection.request("GET", f"{parts.path}?{parts.query}")
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def import_app(world, forge, *flags, key=None):
    file = world.write("Downloads/my-app.private-key.pem", key or forge.key_pem)
    return world.stint("init", "github", "--app-id", str(forge.app_id), "--key", file, *flags)


def test_an_app_is_created_and_installed_in_a_browser_and_then_lends(world, forge, repo, browser):
    world.stint("init", check=True)
    before = world.policy_file.read_text()
    opened = world.root / "opened"
    opener = world.write(
        "bin/xdg-open", f'#!/bin/sh\necho "$1" >{opened}.new; mv {opened}.new {opened}\n', 0o755
    )
    env = {"DISPLAY": ":dummy", "PATH": f"{opener.parent}:{world.env['PATH']}"}
    process = world.spawn("sh", "-c", "exec " + examples("getting-started.md", "A GitHub App")[0], env=env)
    wait_until(opened.exists, "the browser to be opened")
    browser.open(opened.read_text().strip())
    press(browser, "Create GitHub App for acme")
    press(browser, "Install the App")
    done = world.finish(process)

    assert (
        done.returncode == 0
        and "github: passed its check" in done.stdout
        and "Next: stint run" in done.stdout
    )
    (made,) = registrations(forge)
    assert made.manifest["default_permissions"] == LEAST and made.manifest["public"] is False
    assert not {"hook_attributes", "default_events"} & set(made.manifest) and len(made.state) == 32
    key = world.policy_file.with_name("github-app-12345.pem")
    assert key.stat().st_mode & 0o777 == 0o600 and "the key goes to a file" in done.stderr
    text = world.policy_file.read_text()
    assert text.startswith(before)
    for secret in (made.client_secret, forge.key_pem.splitlines()[1]):
        assert secret not in text + done.stdout + done.stderr
    world.sh(PUSH, check=True)
    assert repo.ref("refs/heads/agent/x") and forge.tokens[0].revoked


def return_elsewhere(call, proceed):
    """As for a browser on another machine, the way back leads nowhere."""
    response = proceed(call)
    response.headers["Location"] = response.headers["Location"].replace("127.0.0.1", "laptop.test")
    return response


def test_over_ssh_two_addresses_are_pasted(world, forge, repo, browser):
    command = examples("getting-started.md", "Over SSH")[0].strip()
    process = world.spawn("sh", "-c", f"exec {command} --org none --access read --name 'My bot'")
    url = address(process, "data:")
    forge.queue("confirm-app", return_elsewhere)
    browser.call("Page.navigate", url=url)
    press(browser, "Create GitHub App for octo")
    browser.wait_for("location.protocol == 'chrome-error:'")
    returned = next(asked for asked in browser.requests if "code=" in asked)
    assert forge.requests_to("convert") == []

    process.stdin.write(f"nonsense\n{returned}x\n {returned}\r\n")
    process.stdin.flush()
    install = address(process, "https://")
    browser.open(install)
    press(browser, "Install the App")
    done = world.finish(process)
    assert done.returncode == 0 and done.stderr.count("Still waiting") == 2
    (made,) = registrations(forge)
    assert made.manifest["name"] == "My bot" and set(made.manifest["default_permissions"].values()) == {
        "read"
    }
    assert '["octo/*"]' in world.policy_file.read_text()


def test_a_code_counts_only_with_the_state(world, forge):
    process = world.spawn(BIN / "stint", "init", "github")
    url = address(process, "http://")
    state = re.search(r"state=(\w+)", get(url)[1])[1]
    assert get(url, path="/")[0] == 404
    for query in ("code=c", "code=c&state=", f"code=c&state={state[:-1]}", f"code=..%2Fapp&state={state}"):
        status, body = get(url, path="/created", query=query)
        assert status == 403 and state not in body
    assert forge.requests == []

    assert get(url, path="/created", query=f"code=unknown&state={state}")[0] == 502
    done = world.finish(process)
    assert (
        len(forge.requests_to("convert")) == 1
        and done.returncode == 1
        and "--app-id and --key" in done.stderr
    )
    assert not world.policy_file.exists()


def test_it_gives_up_in_time(world, forge):
    done = world.stint("init", "github", "--wait", "1s")
    assert done.returncode == 1 and "no answer came from GitHub within 1s" in done.stderr


def test_an_imported_key_goes_to_the_keyring(world, keyring, forge):
    world.checkout(forge)
    file = world.write("Downloads/my-app.private-key.pem", forge.key_pem.replace("\n", "\r\n"))
    world.stint("key", "import", "github-app-12345", input="another key", check=True)
    follow(world, examples("getting-started.md", "An App that exists")[0])
    file.unlink()
    assert '"keyring:github-app-12345-2"' in world.policy_file.read_text()
    assert not list(world.home.rglob("github-app*.pem"))
    world.sh(PUSH, check=True)


def test_an_app_can_be_imported_by_its_client_id_and_with_fewer_permissions(world, forge):
    world.checkout(forge)
    permissions = {"contents": "read", "administration": "write", "metadata": "read"}
    forge.queue(
        "app",
        lambda call, proceed: json_response(
            200, json.loads(proceed(call).body) | {"permissions": permissions}
        ),
    )
    done = import_app(world, forge, "--app-id", forge.client_id, "--store", "file")
    assert done.returncode == 0 and "lacks contents write" in done.stderr
    assert "more than runs need (administration write)" in done.stderr
    assert "permissions: {contents: read}\n" in world.policy_file.read_text()
    world.run("git", "fetch", check=True)


@pytest.mark.parametrize(
    "flags, key, words",
    [
        (["--app-id", "999"], None, "belong to one App"),
        ([], "ghp_dummy0123456789", "holds no PEM key"),
        (["--store", "keyring"], None, "cannot use the desktop keyring"),
        (["--store", "drawer"], None, "keyring or file"),
        (["--repos", "a b"], None, "OWNER/NAME"),
        (["--provider", "a: b"], None, "letters"),
    ],
)
def test_a_failed_import_stores_nothing(world, forge, flags, key, words):
    done = import_app(world, forge, *flags, key=key)
    assert done.returncode != 0 and words in done.stderr and "ghp_dummy" not in done.stderr
    assert not list(world.policy_file.parent.glob("*"))


def test_an_app_that_is_not_installed_is_kept(world, forge, repo):
    done = import_app(world, forge, "--wait", "0")
    assert (
        done.returncode == 1
        and "install it at https://github.com/apps/stint-test/installations/new" in done.stderr
    )
    assert "github: passed its check" in world.stint("doctor").stdout
    assert "--provider NAME" in import_app(world, forge).stderr


MINE = '{type: static, forge: github, secret: "command:false"}'
GRANT = '{provider: mine, repos: ["*/*"]}'


@pytest.mark.parametrize(
    "text",
    [
        f"# Mine.\nversion: 1\nproviders:   # here\n    mine: {MINE}\ngrants:\n- {GRANT}\n",
        f"version: 1\r\nproviders:\r\n  # Mine.\r\n  mine: {MINE}\r\ngrants:\r\n  - {GRANT}\r\n",
        "version: 1\nowner: me",
    ],
    ids=["indented", "crlf", "unfinished"],
)
def test_a_persons_policy_keeps_its_lines_its_mode_and_its_link(world, forge, text):
    world.checkout(forge)
    real = world.write("dotfiles/stint.yaml", text, 0o640)
    world.policy_file.parent.mkdir(parents=True)
    world.policy_file.symlink_to(real)
    import_app(world, forge)
    lines = iter(real.read_bytes().decode().splitlines())
    assert all(line in lines for line in text.splitlines())
    assert world.policy_file.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    world.sh(PUSH, check=True)


def test_lines_that_do_not_fit_are_printed(world, forge):
    world.checkout(forge)
    world.policy(owner="me")
    before = world.policy_file.read_text()
    done = import_app(world, forge)
    assert done.returncode == 1 and "left as it is" in done.stderr and world.policy_file.read_text() == before
    world.write(world.policy_file, "version: 1\n" + done.stdout.partition("\n")[2])
    world.run("git", "fetch", check=True)


def test_the_browser_is_sent_only_to_the_forge(world, forge):
    link = {"html_url": "https://github.com.evil.test/apps/x"}
    forge.queue("app", lambda call, proceed: json_response(200, json.loads(proceed(call).body) | link))
    done = import_app(world, forge)
    assert done.returncode == 1 and "describes no App" in done.stderr and "evil" not in done.stdout
