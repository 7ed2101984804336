"""Operations for tables of decisions, each field named without the part that holds it."""

from airflow_provider_flinkcdc.ledger.operation import Operation


def operation_in(phase, **fields):
    return changed(Operation(kind="deploy", caller="", request="", goal="Done.", phase={"name": phase}), **fields)


def changed(operation, phase=None, **fields):
    body = operation.model_dump() | ({"phase": {"name": phase}} if phase else {})
    for name, value in fields.items():
        # What is neither in the header nor in a part is the phase's, which refuses a field that it lacks.
        part = next((part for part in (body, body["handover"], body["rules"]) if name in part), body["phase"])
        part[name] = value
    return Operation.model_validate(body)
