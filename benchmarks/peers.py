"""mysqldump, reladiff and pt-table-sync: how each is installed, and how it is run."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.data import scratch
from benchmarks.database import Database, Pair
from benchmarks.errors import BenchmarkError
from benchmarks.process import measure
from benchmarks.results import Run
from sandbox import conda
from sandbox.cache import cached

_RELADIFF = "0.6.0"
_PERCONA_PACKAGES = ("percona-toolkit", "libdbi-perl", "libdbd-mysql-perl", "libmariadb3")


def dump(pair: Pair) -> Run:
    """Into a database of its own, beside the pair's target. Without TLS, as the product is on loopback."""
    programs = conda.environment("mysql-client-8.0", "mysql-client=8.0") / "bin"

    def client(program: str, database: Database, *more: str) -> str:
        server = database.server
        login = [f"--host={server.host}", f"--port={server.port}", f"--user={server.user}"]
        plain = ["--ssl-mode=DISABLED", "--get-server-public-key"]
        words = [str(programs / program), "--no-defaults", *login, *plain, database.name, *more]
        return f"MYSQL_PWD={shlex.quote(server.password)} {shlex.join(words)}"

    with scratch(pair.target) as target:
        pipe = f"{client('mysqldump', pair.source, 'orders', '--single-transaction')} | {client('mysql', target)}"
        run = measure(["bash", "-o", "pipefail", "-c", pipe]).run
        Pair(pair.source, target).verify()
    return run


def reladiff(pair: Pair, limit: float = 0) -> tuple[Run, set[str]]:
    """Also returns the keys that it found to differ."""
    program = cached(f"reladiff-{_RELADIFF}", _install_reladiff) / "venv/bin/reladiff"
    source, target = (
        f"mysql://{each.server.user}:{each.server.password}@{each.server.host}:{each.server.port}/{each.name}"
        for each in (pair.source, pair.target)
    )
    options = ["-k", "id", "-c", "%", "--threads", "2", "--json"]
    # It wraps its JSON to the terminal's width.
    done = measure([program, source, "orders", target, "orders", *options], env={"COLUMNS": "1000"}, limit=limit)
    lines = [] if done.run.cut_short else done.stdout.splitlines()
    return done.run, {json.loads(line)[1][0] for line in lines}


def pt_table_sync(pair: Pair) -> tuple[Run, set[str]]:
    """Also returns the keys that it found to differ."""
    source, target = (
        f"h={each.server.host},P={each.server.port},u={each.server.user},p={each.server.password},D={each.name},t=orders"
        for each in (pair.source, pair.target)
    )
    program, env = _find_pt_table_sync()
    # Its version check would call Percona. It exits with 2 where rows differ.
    done = measure([program, "--no-version-check", "--print", source, target], env=env, exit_codes=(0, 2))
    # Any statement but an UPDATE stands for a key that was never planted.
    found = (re.sub(r"^UPDATE .* WHERE `id`='(\w+)' .*", r"\1", line) for line in done.stdout.splitlines())
    return done.run, set(found)


def _install_reladiff(folder: Path) -> None:
    uv = [sys.executable, "-m", "uv", "--quiet"]
    measure([*uv, "venv", f"--python={sys.executable}", folder / "venv"])
    measure([*uv, "pip", "install", f"--python={folder / 'venv'}", f"reladiff[mysql]=={_RELADIFF}"])


def _find_pt_table_sync() -> tuple[Path, dict[str, str]]:
    if installed := shutil.which("pt-table-sync"):
        return Path(installed), {}
    usr = cached("percona-toolkit", _unpack_percona_toolkit) / "usr"
    places = {"PERL5LIB": "lib/*/perl5/*", "LD_LIBRARY_PATH": "lib/*", "MARIADB_PLUGIN_DIR": "lib/*/libmariadb3/plugin"}
    return usr / "bin/pt-table-sync", {name: os.pathsep.join(map(str, usr.glob(at))) for name, at in places.items()}


def _unpack_percona_toolkit(folder: Path) -> None:
    """From Debian's packages, which needs no root."""
    try:
        subprocess.run(["apt-get", "--quiet=2", "download", *_PERCONA_PACKAGES], cwd=folder, check=True)
        for package in folder.glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise BenchmarkError(f"Could not fetch pt-table-sync ({error}). Install Percona Toolkit.") from None
