"""A `where` is vetted and renamed as its engine would read it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_flinkcdc.engines.registry import open_database
from airflow_provider_flinkcdc.engines.sql.predicate import MAX_LENGTH, one_expression
from airflow_provider_flinkcdc.engines.sql.treatments import in_target_terms, treatment_problems
from airflow_provider_flinkcdc.model.connections import DatabaseAddress
from airflow_provider_flinkcdc.model.errors import DeclarationError
from airflow_provider_flinkcdc.model.mirror import MirroredTable
from airflow_provider_flinkcdc.model.schema import Column, Table

ENGINES = ("mysql", "postgres", "mssql", "oracle")


def table(engine):
    columns = tuple(Column(name=name, type="text", full_type="text") for name in ("id", "day", "a", "b", "secret"))
    renamed = (("a", "b"), ("b", "a"), ("day", "on_day"))
    source = Table(name="t", columns=columns)
    return MirroredTable(source=source, target="copy", key=("id",), engine=engine, renamed=renamed, hashed=("secret",))


def unconnected(engine):
    return open_database(DatabaseAddress(conn_id="target", engine=engine, host=""))


@pytest.mark.parametrize(
    ("engines", "where", "fault"),
    [
        (["mssql"], "1 IN (SELECT 1 AS ['])); SELECT 2; SELECT ((SELECT 1 AS ['])", "has a `;`"),
        (["mssql"], "1 IN (SELECT 1 AS ['])) SELECT 2 SELECT ((SELECT 1 AS ['])", "unbalanced"),
        (["oracle"], "a = q'[']') OR (b = q'[']'", "unbalanced"),
        (["oracle"], "a = nq'!'!') OR (b = Q'#'#'", "unbalanced"),
        (["postgres"], "a = $x$ ' $x$) OR (b = $x$ ' $x$", "dollar quote"),
        (["mysql"], "id = 1 # and so on", "comment"),
        (["mysql"], "id = 1 /*! OR TRUE */", "comment"),
        (["mysql"], "id IN (SELECT /*+ MAX_EXECUTION_TIME(1) */ 1)", "comment"),
        (["mysql"], "(@n := 1) = id", "assignment"),
        (ENGINES, "1) OR (1", "unbalanced"),
        (ENGINES, "(id = 1", "unbalanced"),
        (ENGINES, "id = 1 -- rest", "comment"),
        (ENGINES, "id = 1 -- rest\n", "comment"),
        (ENGINES, "a = 'open", "open"),
        (ENGINES, r"a = '\'", "backslash"),
        (ENGINES, "id = = 1", "cannot be read"),
        (ENGINES, " \n", "is empty"),
        (ENGINES, "(" * 21 + "id" + ")" * 21, "nested more than 20 deep"),
        (ENGINES, "DATE(" * 19 + "id" + ")" * 19, "named like a type"),
        (ENGINES, "NOT " * 5000 + "id", "(cannot be read|nested too deeply)"),
        (ENGINES, f"1 IN (SELECT 1 FROM t{' JOIN t' * 25})", "more than 8 joins"),
        (ENGINES, "1" * (MAX_LENGTH + 1), "longer than"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_not_one_expression_is_refused(engines, where, fault):
    for engine in engines:
        with pytest.raises(DeclarationError, match=f"must be one SQL expression.*{fault}"):
            one_expression(where, engine)


@pytest.mark.parametrize(
    ("engine", "where"),
    [
        ("mssql", "[it's; (odd] = 1"),
        ("postgres", "j #>> '{a}' = '-- ; )'"),
        ("oracle", "a = q'[it's]'"),
        ("mysql", "(" * 20 + "id" + ")" * 20),
        ("mysql", " OR ".join(f"id = {n}" for n in range(1500))),
    ],
    ids=lambda value: value[:30],
)
def test_what_only_looks_like_more_is_accepted(engine, where):
    assert one_expression(where, engine) == f"({where})"


@pytest.mark.parametrize(
    ("engine", "where", "translated"),
    [
        ("mysql", "day > NOW() - INTERVAL 7 DAY", "`on_day` > NOW() - INTERVAL 7 DAY"),
        (
            "mysql",
            "EXTRACT(DAY FROM day) = TIMESTAMPDIFF(day, day, a)",
            "EXTRACT(DAY FROM `on_day`) = TIMESTAMPDIFF(day, `on_day`, `b`)",
        ),
        ("mysql", "a = b", "`b` = `a`"),
        ("mysql", "`A` = 'a' OR a = \"a\"", "`b` = 'a' OR `b` = \"a\""),
        ("mysql", "DAY (day) = 1 AND aa = id AND 'é' = a", "DAY (`on_day`) = 1 AND aa = id AND 'é' = `b`"),
        (
            "mysql",
            "id IN (SELECT u.a FROM u WHERE u.secret = t.a)",
            "id IN (SELECT u.a FROM u WHERE u.secret = `copy`.`b`)",
        ),
        (
            "postgres",
            "\"id\" = 1 AND day > now() - interval '7' day",
            "`id` = 1 AND `on_day` > now() - interval '7' day",
        ),
        ("mssql", "[id] = DATEPART(day, [day])", "`id` = DATEPART(day, `on_day`)"),
    ],
)
def test_only_columns_are_renamed(engine, where, translated):
    assert in_target_terms(table(engine), where, unconnected("mysql")) == translated


@pytest.mark.parametrize(
    ("engine", "where", "fault"),
    [
        ("mysql", "LOWER(`secret`) = 'x'", "names `secret`, whose values the target"),
        ("mysql", "id IN (SELECT a FROM u)", "Write its table before it"),
        ("postgres", "id # 1 = 0", "must run on both sides, and for mysql this one has a comment"),
        ("mssql", "1 IN (SELECT 1 AS [`]) OR 1 IN (SELECT 1 AS [`)); SELECT 2; ((])", "must run on both sides"),
    ],
)
def test_what_would_mean_something_else_in_the_target_is_refused(engine, where, fault):
    with pytest.raises(DeclarationError, match=fault):
        in_target_terms(table(engine), where, unconnected("mysql"))


@given(st.sampled_from(ENGINES), st.text("ab '\"`([;-#é\n"))
def test_a_string_is_never_translated(engine, text):
    literal = "'" + text.replace("'", "''") + "'"

    assert in_target_terms(table(engine), f"a = {literal} OR a = 1") == f"b = {literal} OR b = 1"


@given(
    st.sampled_from(ENGINES),
    st.lists(st.sampled_from([*"()[]'\"`;,=.$*", "a", "q", " ", "--", "/*", "*/", "1", "SELECT "])).map("".join),
)
def test_any_text_is_accepted_or_refused_by_name(engine, where):
    try:
        assert one_expression(where, engine) == f"({where.strip()})"
    except DeclarationError as error:
        assert "one SQL expression" in str(error)  # noqa: PT017


def test_two_columns_may_swap_their_names():
    assert treatment_problems("here", table("mysql")) == []
