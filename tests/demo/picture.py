"""Takes the README's picture: the report on a dummy run of postinstall.sh. scripts/picture.sh runs this."""

import sys
import tempfile
from pathlib import Path

from harness import World
from harness.browser import Browser
from harness.nx import Victim
from standins.forge import Forge
from standins.web import Web

WIDTH = 1200


def main(picture: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, Forge(check_schemas=False) as forge, Web() as collector:
        world = World(Path(folder))
        Victim(world, forge, collector)
        world.run("sh", "postinstall.sh", "3", check=True)
        start = world.log("run.start")[0]
        text = world.stint("report", "--html", "-", check=True).stdout
        # The picture is published, so it names nothing of the machine that took it.
        text = text.replace(str(world.home), "/home/dev")
        page = world.write(
            "report.html", text.replace(f"{start['user']} on {start['host']}", "dev on laptop")
        )
        with Browser(world.root / "browser") as browser:
            browser.view(WIDTH)
            browser.open(page.as_uri())
            browser.click("#timeline summary")
            bottom = browser.eval("document.querySelector('#timeline').getBoundingClientRect().bottom")
            browser.view(WIDTH, int(bottom) + 20)
            browser.screenshot(picture)


main(Path(sys.argv[1]))
