"""Declarations of custom pipelines, whose job the user wrote."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator

from airflow_provider_flinkcdc.model.declaration import (
    BasePipeline,
    CheckOptions,
    MirrorPipeline,
    MirrorTable,
    QueryCheck,
)
from airflow_provider_flinkcdc.model.fields import ConnId, FilePath, Identifier, Text, as_list

FileArgument = str | PathLike[str]
Files = Annotated[tuple[FilePath, ...], BeforeValidator(as_list)]


class CustomPipeline(BasePipeline):
    source_conn_id: ConnId | None = None
    target_conn_id: ConnId | None = None
    """The two databases that `checks` ask."""
    checks: tuple[QueryCheck, ...] = ()

    @field_validator("checks")
    @classmethod
    def _checks_have_databases(cls, checks: tuple[QueryCheck, ...], info: ValidationInfo) -> tuple[QueryCheck, ...]:
        if checks and any(info.data.get(side, "") is None for side in ("source_conn_id", "target_conn_id")):
            raise ValueError("need `source_conn_id` and `target_conn_id`, the databases that their queries ask.")
        return checks

    @property
    def tables(self) -> tuple[MirrorTable, ...]:
        return ()

    def _file(self, name: str) -> Path:
        """Relative to the file that declares the pipeline."""
        declaration = Path(re.sub(r":\d+$", "", self._origin.place))
        return (declaration.parent / name).absolute()

    def _as_compared(self) -> MirrorPipeline:
        """To a check, it is a mirror that has only query checks."""
        shared = ("name", "flink_conn_id", "source_conn_id", "target_conn_id", "check_options", "checks", "tables")
        compared = MirrorPipeline.model_construct(**{name: getattr(self, name) for name in shared})
        compared._origin = self._origin
        return compared


class SqlPipeline(CustomPipeline):
    """Runs the INSERTs of a Flink SQL script as one streaming job."""

    kind: Literal["sql"] = "sql"
    script: FilePath
    backfill_script: FilePath | None = None
    """What `backfill` runs in batch, with the stream stopped."""
    variables: dict[str, Text] = Field(default_factory=dict)
    """The values of both scripts' `${NAME}`s. The environment's `FLINKCDC_VAR_NAME` comes first."""
    python_files: Files = ()
    """Modules that hold the script's Python functions."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            name: str,
            flink_conn_id: str,
            script: FileArgument,
            backfill_script: FileArgument | None = None,
            variables: Mapping[str, object] = ...,
            python_files: Sequence[FileArgument] = (),
            parallelism: int = ...,
            checkpoint_interval: float = ...,
            checkpoint_dir: str | None = None,
            savepoint_dir: str | None = None,
            savepoint_interval: float = ...,
            keep_savepoints: int = ...,
            max_lag: float = ...,
            source_conn_id: str | None = None,
            target_conn_id: str | None = None,
            check_options: CheckOptions = ...,
            checks: Sequence[QueryCheck] = (),
        ) -> None: ...

    @property
    def backfills_by(self) -> Literal["script"] | None:
        return "script" if self.backfill_script else None


class JarPipeline(CustomPipeline):
    """Uploads a jar, and runs it."""

    kind: Literal["jar"] = "jar"
    jar: FilePath
    entry_class: Identifier | None = None
    args: Annotated[tuple[Text, ...], BeforeValidator(as_list)] = ()
    """`${conn.ID.password}` stands for that field of a connection; so do `host`, `port`, `user` and `database`."""

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            name: str,
            flink_conn_id: str,
            jar: FileArgument,
            entry_class: str | None = None,
            args: Sequence[object] = (),
            parallelism: int = ...,
            checkpoint_interval: float = ...,
            checkpoint_dir: str | None = None,
            savepoint_dir: str | None = None,
            savepoint_interval: float = ...,
            keep_savepoints: int = ...,
            max_lag: float = ...,
            source_conn_id: str | None = None,
            target_conn_id: str | None = None,
            check_options: CheckOptions = ...,
            checks: Sequence[QueryCheck] = (),
        ) -> None: ...


class CdcYamlPipeline(CustomPipeline):
    """Submits a Flink CDC pipeline file through Flink CDC's own client."""

    kind: Literal["cdc-yaml"] = "cdc-yaml"
    definition: FilePath

    if TYPE_CHECKING:

        def __init__(
            self,
            *,
            name: str,
            flink_conn_id: str,
            definition: FileArgument,
            parallelism: int = ...,
            checkpoint_interval: float = ...,
            checkpoint_dir: str | None = None,
            savepoint_dir: str | None = None,
            savepoint_interval: float = ...,
            keep_savepoints: int = ...,
            max_lag: float = ...,
            source_conn_id: str | None = None,
            target_conn_id: str | None = None,
            check_options: CheckOptions = ...,
            checks: Sequence[QueryCheck] = (),
        ) -> None: ...

    @property
    def _yaml_files(self) -> tuple[Path, ...]:
        return (self._file(self.definition),)


Pipeline = MirrorPipeline | SqlPipeline | JarPipeline | CdcYamlPipeline
