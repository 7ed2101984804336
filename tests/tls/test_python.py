"""Python's own clients, on real servers."""

from contextlib import closing

import pytest
from sqlalchemy import text

from airflow_provider_flinkcdc.engines.kafka.client import KafkaClient
from airflow_provider_flinkcdc.engines.registry import open_database
from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.model.errors import Rejected, Unreachable
from sandbox.ports import HOST


@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_a_database_is_read_in_each_mode_and_a_wrong_authority_or_name_is_refused(
    secured, connect, ca, stranger, engine, monkeypatch
):
    def read(extra, **fields):
        with open_database(connect("c", login, extra, **fields)) as database:
            return database.rows("SELECT n FROM t")

    owner, login = secured(engine)
    owner.run("CREATE TABLE t (n INT); INSERT INTO t VALUES (7)")

    assert read({"ssl_ca": ca}) == read({"sslmode": "verify-ca", "sslrootcert": ca}, host=HOST) == [(7,)]
    assert read({"ssl_mode": "REQUIRED"}) == read({"sslmode": "prefer"}) == read({}) == [(7,)]
    with pytest.raises(Rejected, match=r"Access denied|no encryption"):
        read({"ssl": False})
    for wrong in ({"ssl": {"ca": str(stranger.certificate)}}, {"sslmode": "verify-full"}):
        with pytest.raises(Rejected, match="certificate verify failed"):
            read(wrong)
    with pytest.raises(Rejected, match=r"IP address mismatch|does not match host name"):
        read({"sslmode": "verify-full", "sslrootcert": ca}, host=HOST)
    monkeypatch.setenv("SSL_CERT_FILE", ca)
    assert read({"sslmode": "verify-full"}) == [(7,)]


@pytest.mark.parametrize("engine", ["mysql", "postgres"])
def test_the_ledger_verifies_its_server(secured, connect, ca, stranger, engine):
    def pipelines(file):
        address = connect("flinkcdc_ledger", login, {"sslmode": "verify-full", "sslrootcert": str(file)})
        with closing(Store(address)) as store, store.transaction() as connection:
            return connection.scalar(text("SELECT COUNT(*) FROM flinkcdc_pipelines"))

    _, login = secured(engine)

    assert pipelines(ca) == 0
    with pytest.raises(Unreachable, match="certificate verify failed"):
        pipelines(stranger.certificate)


def test_kafka_is_written_and_read_and_a_wrong_authority_name_or_password_is_refused(secured, connect, ca, stranger):
    def client(extra=(), **fields):
        usual = {"security.protocol": "SASL_SSL", "ssl.ca.location": ca}
        return KafkaClient(connect("c", login, usual | dict(extra), **fields))

    _, login = secured("kafka")
    scram = client({"sasl.mechanisms": "SCRAM-SHA-512"})
    scram.create(login.name, 1, {})
    scram.write(login.name, [(0, b"key", b"value")])

    any_name = client({"ssl.endpoint.identification.algorithm": "none"}, host=HOST)
    assert [message.value() for message in any_name.read(login.name, {})] == [b"value"]
    for wrong in (client({"ssl.ca.location": str(stranger.certificate)}), client(host=HOST)):
        with pytest.raises(Rejected, match="certificate verify failed"):
            wrong.cluster()
    with pytest.raises(Rejected, match="Authentication failed") as refusal:
        client(password="hunter2").cluster()
    assert "hunter2" not in str(refusal.value)
