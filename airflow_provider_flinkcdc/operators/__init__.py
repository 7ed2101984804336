"""Operators that change or check a pipeline."""

from airflow_provider_flinkcdc.operators.check import FlinkCdcCheckOperator
from airflow_provider_flinkcdc.operators.control import FlinkCdcControlOperator
from airflow_provider_flinkcdc.operators.lifecycle import (
    FlinkCdcAdoptOperator,
    FlinkCdcBackfillOperator,
    FlinkCdcDeployOperator,
    FlinkCdcReconcileOperator,
    FlinkCdcResyncOperator,
    FlinkCdcRetireOperator,
    FlinkCdcRollbackOperator,
    FlinkCdcSavepointOperator,
    FlinkCdcStopOperator,
)
from airflow_provider_flinkcdc.operators.sql import FlinkCdcSqlOperator
from airflow_provider_flinkcdc.operators.watch import FlinkCdcWatchOperator

__all__ = [
    "FlinkCdcAdoptOperator",
    "FlinkCdcBackfillOperator",
    "FlinkCdcCheckOperator",
    "FlinkCdcControlOperator",
    "FlinkCdcDeployOperator",
    "FlinkCdcReconcileOperator",
    "FlinkCdcResyncOperator",
    "FlinkCdcRetireOperator",
    "FlinkCdcRollbackOperator",
    "FlinkCdcSavepointOperator",
    "FlinkCdcSqlOperator",
    "FlinkCdcStopOperator",
    "FlinkCdcWatchOperator",
]
