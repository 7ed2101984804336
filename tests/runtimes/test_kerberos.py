"""YARN with Kerberos, for its RPC and its web API alike."""

import sys
from types import SimpleNamespace

import pytest

from airflow_provider_flinkcdc.hooks import FlinkCdcRestHook
from airflow_provider_flinkcdc.model.requests import Stop
from sandbox import conda
from sandbox.kerberos import USER, Kerberos
from sandbox.yarn import Yarn
from tests.support.mirror import create_items, wired_mirror

pytestmark = pytest.mark.slow


@pytest.fixture
def gssapi(monkeypatch):
    """The extra `kerberos`. From PyPI it would take a compiler and Kerberos' headers."""
    version = "{}.{}".format(*sys.version_info)
    prefix = conda.environment(f"gssapi-{version}", f"python={version}", "python-gssapi", "requests-gssapi")
    monkeypatch.setattr(sys, "path", [*sys.path, f"{prefix}/lib/python{version}/site-packages"])


@pytest.mark.usefixtures("gssapi")
def test_a_keytab_logs_the_provider_and_the_job_in(source, target, tmp_path, monkeypatch):
    create_items(source)
    with Kerberos(tmp_path / "kdc") as kdc, Yarn(tmp_path / "yarn", kerberos=kdc) as yarn:
        monkeypatch.setenv("KRB5_CONFIG", str(kdc.config))
        state_dir, login = (tmp_path / "state").as_uri(), {"keytab": str(kdc.user_keytab), "principal": USER}
        monkeypatch.setenv("AIRFLOW_CONN_NO_TICKET", yarn.address.airflow_json(state_dir))
        assert "refused the login (HTTP 401)" in FlinkCdcRestHook("no_ticket").test_connection()[1]

        connection = SimpleNamespace(airflow_json=yarn.address.airflow_json(state_dir, auth_type="kerberos", **login))
        with wired_mirror(source, target, connection, tmp_path) as shop:
            shop.deploy()
            shop.assert_converged()
            (log,) = tmp_path.glob("yarn/**/taskmanager.log")
            assert f"Login successful for user {USER} using keytab" in log.read_text()
            shop.run(Stop())
            assert not shop.cluster.own_clusters(shop.name)
