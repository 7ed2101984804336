"""Has mypy read `**changes: Fields[X]` as one optional keyword for each field of X."""

from collections.abc import Callable

from mypy.nodes import ARG_NAMED_OPT, Var
from mypy.plugin import MethodSigContext, Plugin
from mypy.types import CallableType, Instance, TypeVarType, get_proper_type

_FIELDS = "airflow_provider_flinkcdc.model.value.Fields"
_VALUE = "airflow_provider_flinkcdc.model.value.Value"


def _spelled_out(context: MethodSigContext) -> CallableType:
    signature = context.default_signature
    changes = signature.kw_arg()
    marked = get_proper_type(changes.typ if changes else None)
    if not (isinstance(marked, Instance) and marked.type.fullname == _FIELDS):
        return signature
    value = get_proper_type(marked.args[0])
    value = get_proper_type(value.upper_bound) if isinstance(value, TypeVarType) else value
    if not isinstance(value, Instance):
        return signature
    fields = {
        name: symbol.node.type
        for base in reversed(value.type.mro)
        if base.has_base(_VALUE)
        for name, symbol in base.names.items()
        if isinstance(symbol.node, Var) and symbol.node.type and not (symbol.node.is_classvar or name.startswith("_"))
    }
    return signature.copy_modified(
        arg_types=[*signature.arg_types[:-1], *fields.values()],
        arg_kinds=[*signature.arg_kinds[:-1], *[ARG_NAMED_OPT] * len(fields)],
        arg_names=[*signature.arg_names[:-1], *fields],
    )


class _FieldsPlugin(Plugin):
    def get_method_signature_hook(self, fullname: str) -> Callable[[MethodSigContext], CallableType] | None:
        return _spelled_out if fullname.startswith("airflow_provider_flinkcdc.") else None


def plugin(version: str) -> type[Plugin]:
    return _FieldsPlugin
