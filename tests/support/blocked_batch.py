"""Holds a backfill in the middle of its batch job."""

from contextlib import closing, contextmanager

from airflow_provider_flinkcdc.flink.rest import RestClient
from airflow_provider_flinkcdc.model.connections import ClusterAddress
from airflow_provider_flinkcdc.model.flink_jobs import JobState
from tests.support.background import in_background


@contextmanager
def batch_blocked(connection, cluster, pipeline_name):
    """Locks the target's order 1, until the block ends or the batch job is told to cancel."""

    def cancelled():
        batches = (job for job in flink.jobs() if job.name.startswith(f"{pipeline_name}-"))
        return {job.id for job in batches if job.state in (JobState.CANCELLING, JobState.CANCELED)}

    def hold(ended):
        with closing(connection), closing(flink):
            while not ended.wait(0.3):
                if cancelled() - earlier:
                    return

    flink = RestClient(ClusterAddress(conn_id="", rest_url=cluster.rest_url))
    earlier = cancelled()
    with connection.cursor() as cursor:
        cursor.execute("BEGIN")
        cursor.execute("SELECT * FROM orders WHERE id = 1 FOR UPDATE")
    with in_background(hold):
        yield
