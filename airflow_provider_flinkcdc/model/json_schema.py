"""The JSON Schema of a declaration, for editors. The loader has the last word: it knows rules that no schema can."""

from __future__ import annotations

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from airflow_provider_flinkcdc.model.declaration import KINDS, MirrorPipeline, MirrorTable
from airflow_provider_flinkcdc.model.fields import as_list
from airflow_provider_flinkcdc.model.key_descriptions import description_of
from airflow_provider_flinkcdc.model.loading import CLASSES

# The loader keeps `007` and `true` as text, where an editor sees a number and a switch.
_TEXT = ["string", "number", "boolean"]
_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}


def json_schema() -> dict[str, Any]:
    classes = {kind: CLASSES.get(kind, MirrorPipeline) for kind in KINDS}
    _, found = models_json_schema(
        [(each, "validation") for each in classes.values()],
        ref_template="#/definitions/{model}",
        schema_generator=_AsWritten,
    )
    definitions = found["$defs"]
    for model, definition in definitions.items():
        for key, part in definition["properties"].items():
            part["description"] = description_of(model, key)
    _allow_short_tables(definitions[MirrorPipeline.__name__], definitions[MirrorTable.__name__])
    for each in classes.values():
        # So that an editor offers every kind, whichever the file has so far.
        kind = definitions[each.__name__]["properties"]["kind"]
        definitions[each.__name__]["properties"]["kind"] = {"enum": list(KINDS), "description": kind["description"]}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A Flink CDC pipeline",
        "type": "object",
        "properties": {"kind": {"enum": list(KINDS)}},
        # Not `oneOf`, under which an editor would blame a misspelt key on the wrong kind.
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": kind}}, "required": [] if each is MirrorPipeline else ["kind"]},
                "then": {"$ref": f"#/definitions/{each.__name__}"},
            }
            for kind, each in classes.items()
        ],
        "definitions": definitions,
    }


def _allow_short_tables(pipeline: JsonSchemaValue, table: JsonSchemaValue) -> None:
    del table["required"]
    table["anyOf"] = [{"required": ["name"]}, {"required": ["match", "target"]}]
    tables = pipeline["properties"]["tables"]
    tables.update(type=["array", *_TEXT], minItems=1, items={"anyOf": [tables["items"], {"type": _TEXT}]})


class _AsWritten(GenerateJsonSchema):
    """Takes the short forms that the fields' validators do."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return {**super().str_schema(schema), "type": _TEXT}

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        found = super().function_before_schema(schema)
        return {**found, "type": ["array", *_TEXT]} if schema["function"]["function"] is as_list else found

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        found = super().default_schema(schema)
        # A key with no value is as good as absent.
        if "type" in found:
            return {**found, "type": [*as_list(found["type"]), "null"]}
        return {"anyOf": [found, {"type": "null"}]} if "$ref" in found else found

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        found = super().generate_inner(schema)
        # Pydantic leaves a bound that follows a validator under its own name.
        return {_BOUNDS.get(key, key): value for key, value in found.items()}
