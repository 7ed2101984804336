"""MIT's Kerberos server, with a keytab for Hadoop's services and one for a user."""

from __future__ import annotations

import secrets
from pathlib import Path

from sandbox import conda
from sandbox.ports import HOST, free_port, is_free
from sandbox.process import Command, run
from sandbox.server import Server

REALM = "SANDBOX.INVALID"
USER = f"flink@{REALM}"
_SERVICE, _WEB = f"yarn/localhost@{REALM}", f"HTTP/localhost@{REALM}"


class Kerberos(Server):
    def __init__(self, directory: Path) -> None:
        self._directory, self._port = directory.absolute(), free_port()
        self.config = self._directory / "krb5.conf"
        self.user_keytab, self._service_keytab = self._directory / "user.keytab", self._directory / "services.keytab"
        super().__init__("Kerberos", self._directory / "kdc.log", self._port)

    @property
    def hadoop_settings(self) -> dict[str, object]:
        """Those that make YARN demand a ticket, for its web API too."""
        settings: dict[str, object] = {
            "hadoop.security.authentication": "kerberos",
            "hadoop.http.filter.initializers": "org.apache.hadoop.security.AuthenticationFilterInitializer",
            "hadoop.http.authentication.type": "kerberos",
            "hadoop.http.authentication.kerberos.principal": _WEB,
            "hadoop.http.authentication.kerberos.keytab": self._service_keytab,
        }
        for role in ("resourcemanager", "nodemanager"):
            settings |= {f"yarn.{role}.principal": _SERVICE, f"yarn.{role}.keytab": self._service_keytab}
        return settings

    def prepare(self) -> Command:
        programs, variables = conda.environment("krb5", "krb5") / "sbin", {"KRB5_CONFIG": str(self.config)}
        self.config.write_text(
            f"[libdefaults]\ndefault_realm = {REALM}\nudp_preference_limit = 1\nrdns = false\n"
            'dns_lookup_kdc = false\ndns_canonicalize_hostname = false\nqualify_shortname = ""\n'
            f'[kdcdefaults]\nkdc_listen = ""\nkdc_tcp_listen = {HOST}:{self._port}\n'
            f"[realms]\n{REALM} = {{\nkdc = {HOST}:{self._port}\n"
            f"database_name = {self._directory}/principals\nkey_stash_file = {self._directory}/stash\n}}\n"
        )
        if not self.user_keytab.exists():
            run(Command([programs / "kdb5_util", "create", "-s", "-P", secrets.token_hex(16)], variables), self.log)
            for name, keytab in (
                (_SERVICE, self._service_keytab),
                (_WEB, self._service_keytab),
                (USER, self.user_keytab),
            ):
                for query in (f"addprinc -randkey {name}", f"ktadd -k {keytab} {name}"):
                    run(Command([programs / "kadmin.local", "-p", USER, "-q", query], variables), self.log)
        return Command([programs / "krb5kdc", "-n"], variables)

    def is_ready(self) -> bool:
        return not is_free(self._port)
