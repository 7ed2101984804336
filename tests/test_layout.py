"""Outside its own folder, nothing asks which engine or kind it has. import-linter holds the imports."""

import ast
from pathlib import Path

import pytest

import airflow_provider_flinkcdc
from airflow_provider_flinkcdc.engines.registry import all_engines
from airflow_provider_flinkcdc.model.declaration import KINDS

PACKAGE = Path(airflow_provider_flinkcdc.__file__).parent
CLASSES_OF_A_KIND = {
    *("Mirror", "MirrorPipeline", "MirrorWorkload", "Custom", "CustomPipeline", "CustomWorkload"),
    *("SqlPipeline", "JarPipeline", "CdcYamlPipeline", "SqlJob", "JarJob", "CdcYamlJob"),
}
ENGINES = {engine.name for engine in all_engines()}
ENGINE_FOLDERS = tuple({"/".join(type(engine).__module__.split(".")[1:3]) + "/" for engine in all_engines()})


def questions(source, subjects, names, classes=frozenset()):
    """The lines that compare one of these attributes with one of the names, or test for one of the classes."""
    for node in ast.walk(ast.parse(source)):
        is_type_test = isinstance(node, ast.Call) and getattr(node.func, "id", None) == "isinstance"
        if is_type_test or isinstance(node, ast.Compare | ast.MatchClass):
            parts = list(ast.walk(node))
            words = {getattr(part, "attr", None) or getattr(part, "id", None) for part in parts}
            texts = {part.value for part in parts if isinstance(part, ast.Constant)}
            if words & subjects and texts & names if isinstance(node, ast.Compare) else words & classes:
                yield node.lineno


def about_engines(source):
    return questions(source, {"engine", "target_engine", "name", "scheme", "source", "target"}, ENGINES)


def about_kinds(source):
    return questions(source, {"kind"}, set(KINDS), CLASSES_OF_A_KIND)


@pytest.mark.parametrize(
    ("asked_in", "at_home"),
    [(about_engines, ENGINE_FOLDERS), (about_kinds, ("pipelines/mirror/", "pipelines/custom/"))],
    ids=["engine", "kind"],
)
def test_only_its_own_folder_asks(asked_in, at_home):
    places = {path.relative_to(PACKAGE).as_posix(): path for path in PACKAGE.rglob("*.py")}
    elsewhere = {place: path for place, path in places.items() if not place.startswith(at_home)}

    assert [f"{place}:{line}" for place, path in elsewhere.items() for line in asked_in(path.read_text())] == []


def test_such_questions_are_seen():
    assert list(about_engines("a.engine == 'mysql'\nengine in ('kafka', 'x')\na.engine == b.engine")) == [1, 2]
    assert list(about_kinds("isinstance(a, Mirror | None)\na.kind != 'jar'\nisinstance(a, str)")) == [1, 2]
