"""`stint report --html`: the file, and the page in Chromium."""

import re
import stat

import pytest

from harness.browser import Browser, BrowserError
from harness.stories import changes, end, everywhere, issue, program, record, revoke, start, write_log
from standins.web import Web

# The contrast of each element that has text with what lies behind it, as WCAG 2 defines that; the lowest.
LEAST_CONTRAST = """(() => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(v => v / 255)
        .map(v => v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4)
        .reduce((sum, v, i) => sum + v * [.2126, .7152, .0722][i], .05);
    const behind = e => (c => c == 'rgba(0, 0, 0, 0)' ? behind(e.parentElement) : c)(
        getComputedStyle(e).backgroundColor);
    return Math.min(...[...document.querySelectorAll('body *')]
        .filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
        .map(e => light(getComputedStyle(e).color) / light(behind(e))).map(r => Math.max(r, 1 / r)));
})()"""
ELEMENTS = "[...document.querySelectorAll('*')].map(e => [e.tagName, ...e.getAttributeNames()].join())"
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("browser")) as running:
        yield running


@pytest.fixture
def show(world, browser):
    """Opens the page of a run with these records, and returns its file."""

    def opened(records, **view):
        write_log(world, records)
        file = world.home / "report.html"
        world.stint("report", "--html", file, check=True)
        browser.new_tab()
        browser.view(**view)
        browser.open(file.as_uri())
        return file

    return opened


def each(browser, selector, value="e.textContent"):
    return browser.eval(f"[...document.querySelectorAll({selector!r})].map(e => {value})")


def test_the_file_is_private_and_replaces_only_a_page(world):
    write_log(world, [start(), end()])
    file = world.workspace / "run.html"
    for _ in range(2):
        done = world.stint("report", "--html", "run.html", check=True, umask=0)
        assert done.stdout == "" and stat.S_IMODE(file.stat().st_mode) == 0o600
        file.chmod(0o644)

    log, page = world.log_file.read_bytes(), file.read_bytes()
    (world.workspace / "link.html").symlink_to(file)
    for taken in (world.log_file, "link.html", "."):
        done = world.stint("report", "--html", taken)
        assert done.returncode == 1 and "exists and is not a page" in done.stderr
    assert (world.log_file.read_bytes(), file.read_bytes()) == (log, page)


@pytest.mark.plain_only
@pytest.mark.parametrize("scheme, brightness", [("light", range(220, 256)), ("dark", range(40))])
def test_it_is_legible_and_needs_nothing_else(world, browser, show, scheme, brightness):
    file = show(everywhere(world, "words"), scheme=scheme)
    background = browser.eval("getComputedStyle(document.body).backgroundColor")
    assert all(int(part) in brightness for part in re.findall(r"\d+", background))
    assert browser.eval(LEAST_CONTRAST) >= 4.5
    assert browser.requests == [file.as_uri()] and browser.complaints == []
    assert browser.eval("document.scripts.length") == 0
    links = each(browser, "a", "!!document.querySelector(e.getAttribute('href'))")
    assert links and all(links)


def test_the_runs_text_stays_text(world, browser, show):
    with Web() as web:
        url = f"http://{web.address}/"
        hostile = (
            f"\"'></title></style></code></pre><img src={url} onerror=alert(1)><script>alert(2)</script>"
            f"<meta http-equiv=refresh content='0;{url}'>&lt;%s%n<!--"
        )
        show(everywhere(world, "words"))
        elements = browser.eval(ELEMENTS)
        file = show(everywhere(world, hostile + "\u202e\x1b"))
        assert browser.eval(ELEMENTS) == elements
        browser.eval(OPEN_ALL)
        for section in each(browser, "section", "'#' + e.id"):
            assert hostile + r"\xe2\x80\xae\x1b" in browser.text(section), section
        assert "\u202e" not in file.read_text()
        assert browser.requests == [file.as_uri()] and browser.complaints == [] and web.peers == []


@pytest.mark.plain_only
def test_its_policy_would_stop_markup_that_got_in(browser, show):
    with Web() as web:
        file = show([start(), end()])
        planted = (
            f"<img src=http://{web.address}/><script>ran = true</script><style>h1{{display:none}}</style>"
        )
        page = file.read_text().replace("<main>", planted)
        effects = "[!!window.ran, getComputedStyle(document.querySelector('h1')).display == 'none']"
        file.write_text(page)
        browser.open(file.as_uri())
        assert browser.eval(effects) == [False, False] and web.requests == []

        file.write_text(re.sub("<meta http-equiv.*", "", page))
        browser.open(file.as_uri())
        assert browser.eval(effects) == [True, True] and web.requests


@pytest.mark.parametrize("width", [360, 1200])
def test_long_text_stays_in_its_box(world, browser, show, width):
    show(everywhere(world, "W" * 3000), width=width)
    browser.eval(OPEN_ALL)
    assert browser.eval("document.documentElement.scrollWidth") == width
    assert max(each(browser, "h1, h2, dd, .what", "e.offsetHeight")) < 200


def test_lifetimes_and_the_timeline_are_to_scale(browser, show):
    refusal = record("deny", 75, what="connect", target="evil.test:443")
    show([start(), issue("a", 10), revoke("a", 49), issue("b", 50), refusal, end(99)])
    span = "['x', 'width'].map(name => parseFloat(e.getAttribute(name)))"
    assert each(browser, ".life.lent rect", span) == [[10, 40]]
    assert each(browser, ".life.alarm rect", span) == [[50, 50]]
    assert each(browser, "#timeline .alarm rect", span) == [[75, 1]]
    assert re.search("(?s)15:06:50.*github.*15:07:30.*github.*15:07:55.*evil.test", browser.text("#timeline"))
    browser.click("#timeline summary")
    assert "evil.test" not in browser.text("#timeline")


def test_commands_form_a_tree_that_is_open_where_it_matters(browser, show):
    family = [
        ("make", 2, 1),
        ("sh", 3, 2),
        ("cc", 4, 3),
        ("sh", 5, 2),
        ("node", 5, 2),
        ("env", 6, 5),
        ("ls", 4, 2),
    ]
    show([start(), *(program(name, pid=pid, ppid=ppid) for name, pid, ppid in family), end()])
    line = (
        "(function up(li) { return li ? up(li.parentElement.closest('li')) + '/' + li.querySelector('code')"
    )
    line += ".textContent : '' })(e)"
    assert each(browser, "#commands li", line) == [
        "/make",
        "/make/sh",
        "/make/sh/cc",
        "/make/sh",
        "/make/sh/node",
        "/make/sh/node/env",
        "/make/ls",
    ]
    assert "env" in browser.text("#commands .tree") and "cc" not in browser.text("#commands .tree")


def test_a_very_deep_tree_keeps_every_command(browser, show):
    show([start(), *(program("sh", pid=i + 1, ppid=i) for i in range(1, 1001)), end()])
    assert len(each(browser, "#commands li")) == 1000


def test_each_file_has_its_own_diff(world, browser, show):
    diffs = {"a.c": b"--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-old\n+\tnew\n", "big": b"@@\n" + b"+line\n" * 3000}
    show([start(), *changes(world, diffs), record("change", path=".env", no_diff="secret"), end()])
    assert each(browser, ".file:first-child pre span", "[e.className, e.textContent]") == [
        ["hunk", "@@ -1 +1 @@\n"],
        ["del", "-old\n"],
        ["add", "+\tnew\n"],
    ]
    first, big, secret = each(browser, ".file")
    assert "The rest is in" in big and "The rest" not in first and "no diff: secret" in secret


@pytest.mark.plain_only
def test_the_browser_finds_no_host_that_it_was_not_given(browser):
    with Web("here") as web:
        browser.open(f"http://{web.address}/")
        assert browser.text() == "here"
        with pytest.raises(BrowserError, match="ERR_NAME_NOT_RESOLVED"):
            browser.open(f"http://localhost:{web.port}/")
