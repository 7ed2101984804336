"""Sensors that wait on a pipeline's stream."""

from airflow_provider_flinkcdc.sensors.stream import FlinkCdcCaughtUpSensor, FlinkCdcJobSensor

__all__ = ["FlinkCdcCaughtUpSensor", "FlinkCdcJobSensor"]
