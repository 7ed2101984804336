"""TLS for pymssql. FreeTDS, inside it, verifies a certificate only when a configuration file tells it to."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Lock

from airflow_provider_flinkcdc.engines.certificates import ca_file
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.tls import TlsMode

_VARIABLE = "FREETDSCONF"
_variable_in_use = Lock()


@contextmanager
def configured_for(address: DatabaseAddress) -> Iterator[None]:
    """Holds for a connection that is opened inside the block."""
    with tempfile.TemporaryDirectory(prefix="flinkcdc-freetds-") as folder, _variable_in_use:
        # Once FreeTDS has found the server's own section, it reads no other file that could weaken it.
        lines = [f"[{address.host}]", f"host = {address.host}"]
        lines.append(f"encryption = {'off' if address.tls.mode is TlsMode.OFF else 'require'}")
        if address.tls.mode in (None, TlsMode.VERIFY_FULL):
            # A copy, since a `;` or `#` in the path would start a comment.
            copy = shutil.copyfile(ca_file(address), Path(folder, "ca.pem"))
            lines += [f"ca file = {copy}", "check certificate hostname = yes"]
        (file := Path(folder, "freetds.conf")).write_text("\n".join([*lines, ""]))
        previous, os.environ[_VARIABLE] = os.environ.get(_VARIABLE), str(file)
        try:
            yield
        finally:
            if previous is None:
                del os.environ[_VARIABLE]
            else:
                os.environ[_VARIABLE] = previous
