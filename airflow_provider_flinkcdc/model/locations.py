"""Where a table is, in the words of Airflow's providers and of OpenLineage's naming conventions."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from urllib.parse import quote, urlsplit

# A secret key may hold a slash, at which a URL's parser would end the host.
_LOGIN = re.compile(r"(?<=://)[^/@:]*:(?!\d+/).*@")
_SAME_STORE = {"s3a": "s3", "s3n": "s3", "s3p": "s3"}


def escaped(name: str) -> str:
    """As one part of a URI. It is ASCII, which is all that Airflow stores of a name in MySQL."""
    return quote(name, safe="!$&'()*+,;=:@")


@dataclass(frozen=True)
class Location:
    """A table, or what holds tables. It has no login."""

    scheme: str
    authority: str
    parts: tuple[str, ...] = ()
    is_folder: bool = False

    @property
    def uri(self) -> str:
        """Of its Airflow Asset."""
        return f"{self.scheme}://{self.authority}/{'/'.join(map(escaped, self.parts))}"

    @property
    def namespace(self) -> str:
        return f"{self.scheme}://{self.authority}" if self.authority else self.scheme

    @property
    def name(self) -> str:
        if not self.is_folder:
            return ".".join(self.parts)
        path = "/".join(self.parts)
        # An object's key has no leading slash.
        return f"/{path}" if self.scheme in ("file", "hdfs") or not path else path

    def holding(self, *name: str) -> Location:
        """A table of this database. A qualified name replaces the schema, then the database."""
        return replace(self, parts=(*self.parts[: max(len(self.parts) + 1 - len(name), 0)], *name))

    def in_warehouse(self, database: str, table: str) -> Location:
        """The folder in which Paimon keeps a table."""
        return replace(self, parts=(*self.parts, f"{database}.db", table))


def folder_at(path: str) -> Location:
    url = urlsplit(_LOGIN.sub("", path), "file")
    parts = tuple(filter(None, url.path.split("/")))
    return Location(_SAME_STORE.get(url.scheme, url.scheme), url.netloc, parts, is_folder=True)


def first_server(servers: str) -> str:
    """The host and port of the first of a list of brokers or URLs."""
    listed = re.sub(r"\w+://", "", servers.rpartition("@")[2])
    return re.split(r"[,;/?]", listed)[0].strip()
