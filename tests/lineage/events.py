"""What OpenLineage's file transport has written."""

import json
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Events:
    file: Path

    @property
    def settings(self):
        transport = {"type": "file", "log_file_path": str(self.file), "append": True}
        # With this, an event also has every attribute of its task.
        policy = [{"scope": {}, "controls": {"include_full_task_info": True}}]
        return {
            "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(transport),
            "AIRFLOW__OPENLINEAGE__EMISSION_POLICY": json.dumps(policy),
            "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "120",
        }

    def of(self, dag_id, task_id):
        events = map(json.loads, self.file.read_text().split("\n")[:-1])
        return [event for event in events if event["job"]["name"] == f"{dag_id}.{task_id}"]


def by_name(datasets):
    """Without the database's."""
    return {dataset["name"].partition(".")[2]: dataset for dataset in datasets}


def schema(dataset):
    return {field["name"]: field["type"] for field in dataset["facets"]["schema"]["fields"]}


def ancestry(dataset):
    return {
        name: [
            (f"{each['name'].partition('.')[2]}.{each['field']}", how["subtype"], how["masking"])
            for each in field["inputFields"]
            for how in each["transformations"]
        ]
        for name, field in dataset["facets"]["columnLineage"]["fields"].items()
    }


def findings(dataset):
    found = dataset["inputFacets"]["dataQualityAssertions"]["assertions"]
    return [(each["name"], each["assertion"], each["success"]) for each in found]
