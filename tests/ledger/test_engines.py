import pytest

from airflow_provider_flinkcdc.ledger.store import Store
from airflow_provider_flinkcdc.model.connections import LEDGER_CONN_ID, DatabaseAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError


@pytest.mark.parametrize("engine", ["mssql", "oracle", "kafka", "opensearch", "elasticsearch", "paimon"])
def test_an_engine_that_cannot_hold_the_ledger_is_refused_by_name(engine):
    with pytest.raises(DeclarationError, match=f"flinkcdc_ledger .* is {engine}, .* mysql, postgres, sqlite"):
        Store(DatabaseAddress(conn_id=LEDGER_CONN_ID, engine=engine, host="localhost", database="ledger"))
