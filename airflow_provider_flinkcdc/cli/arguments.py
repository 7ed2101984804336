"""The verbs and their options."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import urlsplit

from airflow_provider_flinkcdc.cli.examples import examples
from airflow_provider_flinkcdc.model.errors import DeclarationError, did_you_mean
from airflow_provider_flinkcdc.model.limits import COPIER_THREADS, MAX_READERS, MIN_PAUSE

MAX_SECONDS = 30 * 86_400
MAX_INTEGER = 2**63 - 1

# What each verb does, and its default timeout in seconds.
VERBS = {
    "init": ("write a declaration of every table in a database that can be mirrored", 900),
    "schema": ("print the JSON Schema of a declaration, for completion in an editor", 0),
    "validate": ("check the declaration, without connecting to anything", 300),
    "jars": ("list the jars that the cluster needs, or fetch them", 900),
    "plan": ("show what a deploy would do, and all that stands in its way", 300),
    "status": ("show the job's state, and how far behind it is", 300),
    "history": ("list recent operations, revisions, restore points and checks", 300),
    "deploy": ("start, redeploy from a savepoint, resume or do nothing, as the declaration needs", 900),
    "adopt": ("take over a job that was started by hand, and go on from its state", 900),
    "wait": ("wait until the target holds everything committed before now", 3600),
    "stop": ("stop the stream with a savepoint, until the next deploy", 900),
    "savepoint": ("take a savepoint, and leave the stream running", 900),
    "rollback": ("run the previous definition again, from the newest state", 900),
    "resync": ("copy every table again, and delete the target's rows that the source lacks", 86_400),
    "reconcile": ("finish an interrupted operation; bring back a job that should be running", 900),
    "backfill": (
        "stop the stream, rewrite tables or a range, resume, delete the rows that the source lacks, and check",
        86_400,
    ),
    "retire": ("stop the stream for good, and free what it holds at the source; the target keeps its rows", 900),
    "check": ("compare the target with the source", 3600),
}
_EXIT_CODES = """
exit codes:
  0 done, or the check passed   3 differences found
  1 failed                      4 inconclusive
  2 bad usage or declaration    5 another operation holds the pipeline
"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, verb: str | None = None, **settings: Any) -> None:
        self.flags: list[str] = []
        self.options: list[argparse.Action] = []
        layout = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, epilog=examples(verb) + _EXIT_CODES, formatter_class=layout, **settings)

    def add_argument(self, *names: Any, **settings: Any) -> argparse.Action:
        self.flags += [name for name in names if name.startswith("--")]
        action = super().add_argument(*names, **{"action": _Once, **settings})
        if action.option_strings:
            self.options.append(action)
        return action

    def error(self, message: str) -> NoReturn:
        raise DeclarationError(
            f"{self.prog}: {message.rstrip('.')}{'' if message.endswith('?') else '.'} See `{self.prog} --help`."
        )


class _Once(argparse.Action):
    """A second `--where` would otherwise silently replace the first."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option: str | None = None) -> None:
        if getattr(namespace, self.dest) is not self.default:
            parser.error(f"{option} is given twice")
        setattr(namespace, self.dest, values)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """Raises `DeclarationError` for bad usage."""
    parser = _Parser(prog="flinkcdc", description="Deploy, redeploy, backfill and check Flink CDC pipelines.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('airflow-provider-flinkcdc')}")
    subparsers = parser.add_subparsers(dest="verb", metavar="VERB", required=True)
    verbs = {
        name: subparsers.add_parser(name, verb=name, help=does, description=does) for name, (does, _) in VERBS.items()
    }
    for name, verb in verbs.items():
        _add_options(name, verb)
    if arguments and not arguments[0].startswith("-") and arguments[0] not in verbs:
        hint = did_you_mean(arguments[0], verbs) or f" The verbs are {', '.join(verbs)}."
        parser.error(f"`{arguments[0]}` is not a verb.{hint}")
    options, unknown = parser.parse_known_args(arguments)
    verb = verbs[options.verb]
    if flags := [word.partition("=")[0] for word in unknown if word.startswith("-")]:
        if flags[0] in verb.flags:
            verb.error(f"`{flags[0]}` goes after the verb")
        verb.error(f"there is no option `{flags[0]}`.{did_you_mean(flags[0], verb.flags)}")
    if unknown and options.verb == "schema":
        verb.error("it takes no file, and prints to stdout")
    if unknown:
        verb.error(f"`{unknown[0]}` is one word too many. Give one file or folder, and put quotes around SQL")
    if options.verb == "deploy" and options.expect and options.path.is_dir():
        verb.error("--expect takes the hash of one pipeline's plan, so it needs a file, not a folder")
    if options.verb == "adopt" and options.job_id and options.path.is_dir():
        verb.error("--job-id names one pipeline's job, so it needs a file, not a folder")
    if options.verb == "jars" and options.repository and not options.fetch:
        verb.error("--repository says where to fetch from, so it needs --fetch")
    if options.verb == "plan" and options.markdown and options.json:
        verb.error("--json and --markdown each say what to print. Give one of them")
    if options.verb == "backfill":
        if len(dict(options.variables)) < len(options.variables):
            verb.error("--var gives one name twice")
        options.variables = dict(options.variables)
    if options.verb == "check" and options.allow_deletes and not options.repair:
        verb.error("--allow-deletes is for a repair, so it needs --repair")
    if options.verb == "check" and sum([options.full, bool(options.sample), bool(options.tolerance)]) > 1:
        verb.error("--sample, --tolerance and --full each say how many rows to compare. Give one of them")
    return options


def options_of(name: str) -> list[argparse.Action]:
    """A verb's options, for the manual."""
    verb = _Parser(verb=name, add_help=False)
    _add_options(name, verb)
    return verb.options


def _add_options(name: str, verb: _Parser) -> None:
    add = verb.add_argument
    if name == "schema":
        return
    if name == "init":
        add("path", metavar="FILE", type=_path, help="the new YAML file; the pipeline is named after it")
        for flag, what in (("source", "the database to read"), ("target", "where to write"), ("flink", "the cluster")):
            add(
                f"--{flag}", metavar="CONN", type=_conn_id, required=True, help=f"{what}, as an Airflow connection's id"
            )
    else:
        add("path", metavar="FILE_OR_FOLDER", type=_path, help="a YAML declaration, or a folder of them")
    add("--json", action="store_true", help="print one JSON object (for a folder, a list); all else goes to stderr")
    add(
        "--timeout",
        metavar="SECONDS",
        type=_seconds,
        default=VERBS[name][1],
        help="the time limit for each pipeline (%(default)s)",
    )
    if name == "jars":
        add("--fetch", metavar="DIR", type=_path, help="download the jars into this folder, and verify them")
        add("--repository", metavar="URL", type=_url, help="fetch from this repository, not from Maven Central")
    if name == "plan":
        add("--markdown", action="store_true", help="print one Markdown document, for a pull request")
    if name == "deploy":
        add("--expect", metavar="PLAN_HASH", type=_text, help="refuse unless the plan still has this hash")
        add("--restart", action="store_true", help="redeploy from a savepoint even if nothing changed")
    if name == "adopt":
        add("--job-id", metavar="ID", type=_job_id, help="the job; by default, the live one named like the pipeline")
    if name == "resync":
        add("--sinks-are-empty", action="store_true", help="go ahead though a script has sinks that only append")
    if name == "rollback":
        add("--to", metavar="REVISION", type=_integer(1), help="go back to this revision, as `history` lists it")
    if name in ("wait", "backfill", "check"):
        add(
            "--table",
            metavar="T",
            dest="tables",
            type=_text,
            action="append",
            default=[],
            help="only this source table, or for `check` this query check; repeatable",
        )
    if name in ("backfill", "check"):
        add("--where", metavar="SQL", type=_text, help="only the rows that this expression selects")
        add("--max-rows-per-second", metavar="N", type=_integer(1), help="read the source no faster than this")
    if name in ("backfill", "resync", "check"):
        add("--allow-deletes", metavar="N", type=_integer(0), help="permit a mass delete of up to N target rows")
    if name == "backfill":
        add("--max-pause", metavar="SECONDS", type=_pause, help="the longest pause of the stream; 300 by default")
        add("--replica", metavar="CONN", dest="replica_conn_id", type=_text, help="read from this replica")
        add(
            "--parallelism",
            metavar="N",
            type=_integer(1, MAX_READERS),
            help=f"the most reads at once, up to {MAX_READERS}; {COPIER_THREADS} by default",
        )
        add(
            "--var",
            metavar="NAME=VALUE",
            dest="variables",
            type=_variable,
            action="append",
            default=[],
            help="a variable of the backfill script; repeatable",
        )
        add("--from-start", action="store_true", help="do not go on from an unfinished backfill's last slice")
        add("--live", action="store_true", help="have the running stream rewrite the rows, and stop nothing")
        add("--only-differences", action="store_true", help="compare first, and rewrite only the rows that differ")
    if name == "check":
        add("--sample", metavar="N", type=_integer(1), help="compare this many random rows of each table")
        add("--tolerance", metavar="SHARE", type=_share, help="sample enough to rule out this share of differing rows")
        add("--full", action="store_true", help="compare every row")
        add("--confidence", metavar="SHARE", type=_share, help="how sure a sampled pass must be, such as 0.95 or 95%%")
        add("--seed", metavar="N", type=_integer(0), help="draw the same sample as an earlier check")
        add("--max-lag", metavar="SECONDS", type=_seconds, help="how long to wait for the stream; 120 by default")
        add(
            "--repair", action="store_true", help="rewrite the rows that differ, delete the extra ones, and check again"
        )
        add("--show-values", action="store_true", help="show cell values, which are otherwise masked")
        add("--report", metavar="DIR", type=_text, dest="report_dir", help="write Data Docs in a new folder under DIR")


def _text(text: str) -> str:
    # An unset shell variable must not turn `--where "$RANGE"` into the whole table, or a path into this folder.
    if not text.strip():
        raise argparse.ArgumentTypeError("must not be empty")
    if not text.isascii() and any("\ud800" <= character <= "\udfff" for character in text):
        raise argparse.ArgumentTypeError("must be UTF-8 text")
    return text


def _variable(text: str) -> tuple[str, str]:
    name, sign, value = _text(text).partition("=")
    if not (name and sign and value):
        raise argparse.ArgumentTypeError("must be a name, `=` and a value")
    return name, value


def _job_id(text: str) -> str:
    if not re.fullmatch("[0-9a-fA-F]{32}", text.strip()):
        raise argparse.ArgumentTypeError("must be a job's id as Flink shows it: 32 hexadecimal digits")
    return text.strip().lower()


def _conn_id(text: str) -> str:
    # Not echoed, as argparse would for a ValueError: a URI holds a password.
    if re.search(r"://|[\s{]", text):
        raise argparse.ArgumentTypeError("must be a connection's id, such as mysql_shop for AIRFLOW_CONN_MYSQL_SHOP")
    return _text(text)


def _url(text: str) -> str:
    with suppress(ValueError):
        url = urlsplit(_text(text).strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and not (url.query or url.fragment):
            return url.geturl().rstrip("/")
    raise argparse.ArgumentTypeError("must be an http or https URL, such as https://example.com/maven")


def _path(text: str) -> Path:
    return Path(_text(text))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _seconds(text: str) -> float:
    if not 0 < _number(text) <= MAX_SECONDS:
        raise argparse.ArgumentTypeError(f"must be a number of seconds, more than 0 and at most {MAX_SECONDS}")
    return float(text)


def _pause(text: str) -> float:
    if _seconds(text) < MIN_PAUSE:
        raise argparse.ArgumentTypeError(f"must be at least {MIN_PAUSE} seconds, for Flink to stop and start jobs in")
    return float(text)


def _share(text: str) -> float:
    share = _number(text[:-1]) / 100 if text.endswith("%") else _number(text)
    if not 0 < share < 1:
        raise argparse.ArgumentTypeError("must be between 0 and 1, such as 0.95, or a percentage, such as 95%")
    return share


def _integer(least: int, most: int = MAX_INTEGER) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(
                f"must be a whole number from {least} to {'2^63 - 1' if most == MAX_INTEGER else most}"
            )
        return int(text)

    return whole_number
