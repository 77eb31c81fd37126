"""docs/limits.md against the source. In each row, a comment names the constant behind each number."""

import ast
import functools
import operator
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.plain_only

TOP = Path(__file__).parents[2]
SOURCE = TOP / "source" if (TOP / "source").is_dir() else TOP
FOLDERS = "broker", "common", "helper", "providers", "scrubber"
UNITS = {"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "s": 1, "min": 60, "h": 3600, "days": 86400}
OPERATORS = {ast.Mult: operator.mul, ast.Add: operator.add, ast.Sub: operator.sub}
# A macro, a member in an initialiser, and a group of the report.
DEFINITIONS = (
    r"^#define (\w+) +(.+?) *(?:/\*.*)?$",
    r"^    (\.\w+) = (.+),$",
    r'^    \[(PART_\w+)\] = \{".*", (\d+)',
)


def rows():
    lines = (TOP / "docs" / "limits.md").read_text().splitlines()
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line.startswith("| ")]
    return [row for row in cells if row[0] != "What"]


@functools.cache
def definitions():
    found = {}
    for file in (file for folder in FOLDERS for file in (SOURCE / folder).rglob("*.[ch]")):
        text = file.read_text()
        for name, value in (pair for form in DEFINITIONS for pair in re.findall(form, text, re.M)):
            found.setdefault(name, {})[file] = value
    return found


def value_of(reference):
    """NAME, or PATH:NAME with as much of the path's end as tells it from the others of that name."""
    path, _, name = reference.rpartition(":")
    found = [value for file, value in definitions().get(name, {}).items() if not path or file.match(path)]
    assert len(found) == 1, f"the source defines {reference} {len(found)} times"
    text = re.sub(r"\(size_t\)|INT64_C|(?<=\d)L\b", "", found[0])
    return evaluate(ast.parse(text, mode="eval").body)


def evaluate(node):
    if isinstance(node, ast.BinOp):
        return OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right))
    return value_of(node.id) if isinstance(node, ast.Name) else node.value


def stated(text):
    numbers = re.findall(rf"\b(\d[\d,]*)(?: ({'|'.join(filter(None, UNITS))})\b)?", text)
    return [int(number.replace(",", "")) * UNITS[unit] for number, unit in numbers]


def in_stated_unit(reference):
    """Times are stated in seconds."""
    in_ms = reference.endswith("_MS") or ":." in reference
    return (
        value_of(reference) / 1000 if in_ms else value_of(reference) * (60 if "MINUTES" in reference else 1)
    )


def test_every_number_is_the_sources():
    wrong = []
    for what, limit, _ in rows():
        text, _, references = limit.removesuffix("-->").partition("<!--")
        values = [in_stated_unit(reference) for reference in references.split()]
        if not values or stated(text) != values:
            wrong.append(f"{what}: the page says {text}, and the source {values}")
    assert rows() and not wrong, "\n".join(wrong)


@pytest.mark.parametrize("column", [0, 2])
def test_no_number_escapes_into_another_column(column):
    statuses = r"\b[45]\d\d\b"
    assert [row[column] for row in rows() if stated(re.sub(statuses, "", row[column]))] == []
