"""Holds a backfill in the middle of its batch job."""

import threading
from contextlib import closing, contextmanager

from airflow_provider_flinkcdc.flink.rest import JobState, RestClient
from airflow_provider_flinkcdc.model.connections import ClusterAddress


@contextmanager
def batch_blocked(connection, flink_cluster, pipeline_name):
    """Locks the target's order 1, until the block ends or the batch job is told to cancel.

    Flink cannot interrupt a blocked write, and kills a TaskManager whose task takes three minutes to cancel.
    """
    ended = threading.Event()

    def hold():
        with (
            closing(connection),
            closing(RestClient(ClusterAddress(conn_id="", rest_url=flink_cluster.rest_url))) as flink,
        ):
            while not ended.wait(0.3):
                if any(job.name.startswith(pipeline_name) and job.state == JobState.CANCELLING for job in flink.jobs()):
                    return

    with connection.cursor() as cursor:
        cursor.execute("BEGIN")
        cursor.execute("SELECT * FROM orders WHERE id = 1 FOR UPDATE")
    holder = threading.Thread(target=hold)
    holder.start()
    try:
        yield
    finally:
        ended.set()
        holder.join()
