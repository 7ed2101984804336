"""The runbook quotes messages that exist, and the manual offers commands and pages that exist."""

import ast
import re
import shlex
from pathlib import Path
from typing import get_args

from airflow_provider_flinkcdc.cli.arguments import parse
from airflow_provider_flinkcdc.model.results import AlertKind

CHECKOUT = Path(__file__).parents[2]
DOCS = CHECKOUT / "docs"
RUNBOOK = (DOCS / "runbook.md").read_text()
PAGES = [CHECKOUT / name for name in ("README.md", "CHANGELOG.md", "dags/examples/README.md")]
PAGES += sorted(DOCS.rglob("*.md"))


def messages():
    """Each string of the package that is not a docstring, with … for what is filled in."""
    for path in (CHECKOUT / "airflow_provider_flinkcdc").rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        pieces = {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
        for node in (node for node in nodes if node not in pieces):
            if isinstance(node, ast.JoinedStr):
                yield "".join(part.value if isinstance(part, ast.Constant) else "…" for part in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
                yield node.value


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in re.findall(r"(?m)^#+ (.*)", prose)]


def test_every_kind_of_alert_has_a_row_with_a_command():
    rows = re.findall(r"(?m)^\| `(\w+)`.*\|.*`flinkcdc \w+ [^|]*\|$", RUNBOOK)

    assert rows == list(get_args(AlertKind))


def test_every_quotation_is_part_of_a_message():
    first_cells = re.findall(r"(?m)^\| (.*?) \|", RUNBOOK)
    quotations = [quotation for cell in first_cells for quotation in re.findall(r'"(.*?)"', cell)]
    said = "\n".join([*messages(), *(path.read_text() for path in (CHECKOUT / "java/src/main").rglob("*.java"))])

    assert len(quotations) > 20
    assert [words for words in quotations if not re.search(".*".join(map(re.escape, words.split("…"))), said)] == []


def test_every_command_parses():
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", "")
    commands = re.findall(r"`flinkcdc (\w+ [^`]+)`", text) + re.findall(r"(?m)^ *(?:\$ )?flinkcdc ([a-z].*)", text)
    single = [command for line in commands for command in line.partition(" > ")[0].split(" && flinkcdc ")]

    verbs = {parse(shlex.split(command, comments=True)).verb for command in single}

    assert verbs >= {"status", "deploy", "reconcile", "resync", "backfill", "check"}


def test_every_link_leads_to_a_file_and_a_heading():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https:)(.*?)\)", page.read_text())]

    assert links
    for page, link in links:
        name, _, anchor = link.partition("#")
        linked = page.parent / name if name else page
        assert linked.exists(), f"{page.name}: {link}"
        if anchor:
            assert anchor in anchors(linked), f"{page.name}: {link}"


def test_every_page_is_listed_in_the_readme():
    linked = {CHECKOUT / link for link in re.findall(r"\]\(([^)#]*)", PAGES[0].read_text())}

    assert set(PAGES[1:]) - linked == set()


def test_the_start_page_grants_what_the_tested_blocks_do():
    start, install = ((DOCS / name).read_text() for name in ("start.md", "guides/install.md"))
    tested = re.findall(r"(?m)^GRANT .*", install.partition("### PostgreSQL")[0])

    assert re.findall(r"(?m)^GRANT .*", start) == tested


def test_no_message_advises_a_destructive_verb_without_saying_what_it_deletes():
    advice = [text for text in messages() if re.search(r"`flinkcdc (resync|backfill)|`--repair`", text)]
    # The shared wording of a sweep is filled in.
    silent = [text for text in advice if not re.search(r"delete|(and|also) …\.$", text)]

    assert len(advice) > 3
    assert silent == []
