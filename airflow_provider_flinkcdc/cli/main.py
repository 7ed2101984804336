"""The `flinkcdc` command."""

from __future__ import annotations

import atexit
import gc
import signal
import sys


def main() -> int:
    # A CI runner's cancel is a SIGTERM, and must resume a stopped stream just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Collecting among the imports' objects, as they load and again at exit, is a large share of a quick command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        return _run(sys.argv[1:])
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 1


def _run(arguments: list[str]) -> int:
    # Imported here, so that a Ctrl-C during the imports prints no traceback either.
    from airflow_provider_flinkcdc.cli.arguments import parse
    from airflow_provider_flinkcdc.model.errors import DeclarationError

    try:
        options = parse(arguments)
    except DeclarationError as error:
        from airflow_provider_flinkcdc.cli.run import refuse_usage

        return refuse_usage(error, arguments)
    # And these only now, so that `--help` does not wait for them.
    from airflow_provider_flinkcdc.cli.run import Run, print_schema, write_declaration

    if options.verb == "schema":
        return print_schema()
    if options.verb == "init":
        return write_declaration(options)
    return Run(options).finish()
