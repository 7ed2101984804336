"""Lineage in OpenLineage's classes. Only its provider calls for this module, so it may be absent."""

from __future__ import annotations

from typing import Any

from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import InputDataset, OutputDataset
from openlineage.client.facet_v2 import column_lineage_dataset as columns
from openlineage.client.facet_v2 import data_quality_assertions_dataset as quality
from openlineage.client.facet_v2 import schema_dataset as schema

from airflow_provider_flinkcdc.model.datasets import Ancestor, Dataset, Lineage


def operator_lineage(lineage: Lineage) -> OperatorLineage[Any, Any]:
    return OperatorLineage(
        inputs=[
            InputDataset(each.location.namespace, each.location.name, _findings(each), facets=_facets(each))
            for each in lineage.inputs
        ],
        outputs=[
            OutputDataset(each.location.namespace, each.location.name, facets=_facets(each)) for each in lineage.outputs
        ],
    )


def _facets(dataset: Dataset) -> dict[str, Any]:
    facets: dict[str, Any] = {}
    if dataset.columns:
        fields = [schema.SchemaDatasetFacetFields(name, type_) for name, type_ in dataset.columns.items()]
        facets["schema"] = schema.SchemaDatasetFacet(fields)
    if dataset.ancestors:
        fed = {name: columns.Fields([*map(_input_field, found)]) for name, found in dataset.ancestors.items()}
        how = [columns.Transformation("INDIRECT", "FILTER")]
        filters = [
            columns.InputField(a.location.namespace, a.location.name, a.column, how) for a in dataset.filtered_by
        ]
        facets["columnLineage"] = columns.ColumnLineageDatasetFacet(fed, dataset=filters)
    return facets


def _input_field(ancestor: Ancestor) -> columns.InputField:
    subtype = "TRANSFORMATION" if ancestor.disguise else "IDENTITY"
    how = columns.Transformation("DIRECT", subtype, ancestor.disguise, masking=bool(ancestor.disguise))
    return columns.InputField(ancestor.location.namespace, ancestor.location.name, ancestor.column, [how])


def _findings(dataset: Dataset) -> dict[str, Any]:
    found = [quality.Assertion(each.kind, each.success, each.column, name=each.name) for each in dataset.assertions]
    return {"dataQualityAssertions": quality.DataQualityAssertionsDatasetFacet(found)} if found else {}
