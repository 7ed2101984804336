"""Puts the jar into the package, for a wheel and for an editable install alike."""

import shutil
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class JarHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # Hatch loads this file by its path, so the checkout cannot be imported yet.
        sys.path.insert(0, self.root)
        from sandbox.provider_jar import provider_jar

        shutil.copyfile(provider_jar(), Path(self.root, "airflow_provider_flinkcdc/flink/flinkcdc.jar"))
