"""Flink's root causes that mean a dead end, in plain words."""

from __future__ import annotations

import re

from airflow_provider_flinkcdc.model.advice import RESYNC, sentence

_LOG_PURGED = re.compile(
    "no longer available on the server|Could not find first log file|has purged (required )?binary logs"
    "|does not hold the changes since|ORA-01291|None of log files contains offset SCN"
    "|replication from (position > file size|impossible position)"
)
_STATE_LOST = re.compile(
    r"Cannot find checkpoint or savepoint|Cannot find meta data file"
    r"|(FileNotFound|NoSuchFile)Exception.*/(chk-\d+|savepoint-\w{6}-)|Encountered unexpected magic number"
)
_STATE_MISFIT = re.compile(
    "Cannot map checkpoint/savepoint state|Max parallelism mismatch|StateMigrationException|There is no operator for"
)
_SERVER_ID_SHARED = re.compile("same server_uuid/server_id")
_ZONE_DIFFERS = "does not match the configured timezone"
_AUTHORITY_UNKNOWN = re.compile(
    "unable to find valid certification path|does not chain with any of the trust anchors|No trusted certificate found"
    "|PKIX path (building|validation) failed"
)
_NAME_UNCERTIFIED = re.compile(
    "Server identity verification failed|could not be verified by hostnameverifier"
    "|No (subject alternative|name matching)|Failed to validate the server name"
)
_LOG_READERS_NAME = "identity was not confirmed"
_TLS_NOT_OFFERED = re.compile("SSL Connection required, but not|server does not support SSL")


def needs_purged_log(cause: str) -> bool:
    return bool(_LOG_PURGED.search(cause))


def state_is_lost(cause: str) -> bool:
    return bool(_STATE_LOST.search(cause))


def explained(cause: str) -> str:
    """Ends with a full stop, and with what to do where that is known."""
    if "does not hold the changes since" in cause:
        return f"{sentence(cause)} {RESYNC}"
    if needs_purged_log(cause):
        return f"The stream's state needs a part of the binary log that the source has purged. {RESYNC}"
    if state_is_lost(cause):
        return f"The stream's state is lost, or this cluster cannot read it: {sentence(cause)} {RESYNC}"
    if _STATE_MISFIT.search(cause):
        return f"It cannot restore the stream's state: {sentence(cause)} {RESYNC}"
    if _SERVER_ID_SHARED.search(cause):
        return f"Another reader of the source's log has this pipeline's server id: {sentence(cause)} Stop that reader."
    if _ZONE_DIFFERS in cause:
        return (
            f"{sentence(cause)} A cluster's jobs that read one server as one user share their sessions."
            " If another of them has a different time zone, give this pipeline a database user of its own."
        )
    if _AUTHORITY_UNKNOWN.search(cause):
        return (
            f"The job does not trust the authority that signed a server's certificate: {sentence(cause)} Import the CA"
            " into the trust store of Flink's JVMs with `keytool -importcert -cacerts`, and restart them. For Kafka,"
            " and for PostgreSQL with a single CA, name the right file in the connection's `ssl_ca` instead."
        )
    if _LOG_READERS_NAME in cause:
        return (
            f"MySQL's certificate is not for the name by which the job reads its log: {sentence(cause)} That reader"
            " takes no IP address. Put a DNS name that the certificate has in the connection's host or `flink_host`,"
            " or set `ssl_mode` to VERIFY_CA."
        )
    if _NAME_UNCERTIFIED.search(cause):
        return (
            f"A server's certificate is not for the name by which the job reaches it: {sentence(cause)}"
            " Put a name that the certificate has in the connection's host, or in its extra `flink_host`."
        )
    if _TLS_NOT_OFFERED.search(cause):
        return f"A connection demands TLS, which its server does not offer: {sentence(cause)} Turn TLS on there."
    return sentence(cause)


def crash_loop(cause: str) -> str:
    return f"The job keeps failing: {explained(cause)}"
