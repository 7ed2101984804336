"""A script's text, cut into statements that know their lines."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_flinkcdc import FlinkCdcError
from airflow_provider_flinkcdc.flink.sql import identifier, literal
from airflow_provider_flinkcdc.flink.statements import split
from airflow_provider_flinkcdc.pipelines.custom.user_script import UserScript

A, B = "INSERT INTO a SELECT CASE WHEN x THEN 1 END FROM s", "insert into b values (2)"
ONE_SET = f"EXECUTE STATEMENT SET BEGIN {A}; {B}; END"
AWKWARD = st.lists(st.sampled_from([*"';`\"\\\n> é", "--", "//", "/*", "*/", "END", "Flink SQL>"])).map("".join)


def texts(script, **variables):
    return [" ".join(statement.text.split()) for statement in split(script, "a.sql", variables)]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("USE `a;``b`; -- c;d\nDESC 'e;''f' /* g;'h */;", ["USE `a;``b`", "DESC 'e;''f'"]),
        ("USE a // it's;\n;; ;\n\nUSE/**/b -- no end", ["USE a", "USE b"]),
        ("DESC '--', '/*', 'a\\'; USE b", ["DESC '--', '/*', 'a\\'", "USE b"]),
        ("DESC t /*+ OPTIONS('a'='*/;') */ /* + b */; USE b", ["DESC t /*+ OPTIONS('a'='*/;') */", "USE b"]),
        ("\ufeffUSE a;\r\n\r\n-- b\rUSE\u00a0c;\r\n", ["USE a", "USE c"]),
        (f"execute statement set\nbegin\n{A};\n{B};\nend;USE c", [ONE_SET, "USE c"]),
        (f"BEGIN STATEMENT SET;{A};{B};END", [ONE_SET]),
        (f"STATEMENT SET BEGIN {A};{B}; -- done\n END;", [ONE_SET]),
        (f"EXPLAIN STATEMENT SET BEGIN {B}; END; {A}", [f"EXPLAIN STATEMENT SET BEGIN {B}; END", A]),
        (
            "SET a.b-c = Asia/Shanghai; set d='e;f'; SET 'g' = 8",
            ["SET 'a.b-c'='Asia/Shanghai'", "set 'd'='e;f'", "SET 'g'='8'"],
        ),
        ("SET a=file:///b/*; SET c = 3 s -- it's\n; RESET c;", ["SET 'a'='file:///b/*'", "SET 'c'='3 s'", "RESET 'c'"]),
        ("UPDATE t\nSET a = b;", ["UPDATE t SET a = b"]),
        ("```sql\n  Flink SQL> USE a;  \n[INFO] It's done.\n\nFlink SQL> SET b = c;\n```", ["USE a", "SET 'b'='c'"]),
        (f"Flink SQL> EXECUTE STATEMENT SET\n> BEGIN\n>\n> {A};\n> {B}\n> ;\n> END;", [ONE_SET]),
        ("Flink SQL> DESC 'a\n> b' WHERE c\n> > 1;", ["DESC 'a b' WHERE c > 1"]),
        ("Flink SQL> DESC a\n WHERE b\n > 1; DESC c\n> 2;", ["DESC a WHERE b > 1", "DESC c > 2"]),
        ("Flink SQL> DESC a\n>= 1;", ["DESC a >= 1"]),
    ],
)
def test_a_script_splits_right(script, expected):
    assert texts(script) == expected


@given(st.lists(st.tuples(AWKWARD, AWKWARD, AWKWARD), min_size=1, max_size=5), st.sampled_from(["\n", "\r\n"]))
def test_nothing_in_a_string_a_name_or_a_comment_moves_a_split_or_a_line(parts, line_end):
    script, expected = "", []
    for text, name, comment in parts:
        script += f"/* {comment.replace('*/', '* /')} */ -- {comment.replace(chr(10), ' ')}\n"
        statement = f"INSERT INTO {identifier(name)} VALUES ({literal(text)})"
        expected.append((statement, script.count("\n") + 1))
        script += f"{statement};\n"

    statements = split(script.replace("\n", line_end), "a.sql", {})

    assert [(statement.text, statement.line) for statement in statements] == expected


@given(AWKWARD | st.text())
def test_a_variable_stays_text_whatever_it_holds(value):
    (filled,) = split("INSERT INTO `<${V}>` VALUES ('<${V}>')", "a.sql", {"V": value})

    assert filled.text == f"INSERT INTO {identifier(f'<{value}>')} VALUES ({literal(f'<{value}>')})"


@pytest.mark.parametrize(
    ("script", "value", "expected"),
    [
        ("USE shop_${V}", "prod", "USE shop_prod"),
        ("DESC 5-${V}", -1.5, "DESC 5- -1.5"),
        ("DESC ${V}", True, "DESC true"),
        ("SET a = ${V}/b", "it's; --", "SET 'a'='it''s; --/b'"),
        ("DESC /*+ OPTIONS('a'='${V}') */", "*/", "DESC /*+ OPTIONS('a'='*/') */"),
        ("DESC '$${V}', '$.a' -- ${W}\n/* ${W} */", 1, "DESC '${V}', '$.a'"),
        ("DESC '${V}'", "${V}", "DESC '${V}'"),
    ],
)
def test_variables_are_filled_in(script, value, expected):
    assert texts(script, V=value) == [expected]


def test_flinks_line_is_traced_back_through_comments_values_and_statement_sets():
    script = "USE a;\nBEGIN STATEMENT SET;\n\nINSERT /* one\ntwo\nthree */ INTO t\nSELECT '${V}',\nwrong;\nEND;"
    _, statement = split(script, "a.sql", {"V": "1\n2\r3\r\n4"})
    flinks_line = statement.text.splitlines().index("wrong;") + 1

    assert statement.script_line(flinks_line) == 8
    assert [member.line for member in statement.members] == [4]


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("USE a;\nDESC 'b;\n", "a.sql:2: The string .* never closed"),
        ("DESC 'a;\n\nDESC 'b';", "a.sql:3: The string .* may be missing on line 1"),
        ("\nUSE `a;", "a.sql:2: The backquoted name"),
        ("USE a;\n\n/* b;", "a.sql:3: The comment"),
        ("DESC\n/*+ a; USE b;", "a.sql:2: The hint"),
        ("Flink SQL> USE a\nFlink SQL> USE b;", "a.sql:1: .* no `;` before the prompt on line 2"),
        (f"\nEXECUTE STATEMENT SET BEGIN {A}\nEND;", "a.sql:2: This statement set is never closed"),
        (f"BEGIN STATEMENT SET\n{A}; END;", "a.sql:1: .* needs a `;`"),
        ("BEGIN STATEMENT SET;\nUSE a;\nEND;", "a.sql:2: Only an INSERT"),
        ("BEGIN STATEMENT SET; END;", "a.sql:1: .* empty"),
        ("USE a;\nend;", "a.sql:2: This END closes no"),
        ("DESC 'a\n${DYA}'", "a.sql:2: .*`DYA` is not defined. Did you mean `DAY`"),
        ("DESC ${DAY}", "a.sql:1: .*`DAY` is not a plain word or number"),
        ("DESC '${NOTHING}'", "`NOTHING` must be text.* is None"),
        ("DESC '${ DAY }'", r"write `\$\$\{`"),
        ("SET table.sql-dialect = hive;\nDESC '${PATH}'", "a.sql:2: .*`PATH` holds a backslash"),
        ("DESC U&'${PATH}'", "`PATH` holds a backslash"),
        ("USE a;\nselect * from t;", "a.sql:2: Nothing would receive this query's rows"),
        ("WITH t AS (SELECT 1) SELECT * FROM t", "Nothing would receive"),
        ("-- nothing;\n;", "a.sql holds no statement"),
        pytest.param("-" * 1_000_001, "longer than 1,000,000", id="too long"),
        pytest.param("DESC '" + "${DAY}" * 100_001 + "'", "add more than 1,000,000", id="too long once filled"),
        pytest.param("/* " * 300_000, "a.sql:1: The comment", id="many openers"),
    ],
)
def test_a_mistake_is_given_with_its_line(script, complaint):
    with pytest.raises(FlinkCdcError, match=complaint):
        UserScript.read(script, "a.sql", {"DAY": "2025-03-01", "NOTHING": None, "PATH": "C:\\"})


def test_what_outlives_the_session_is_told_from_what_a_new_session_needs_again():
    session_only = {
        "SET a = b": True,
        "CREATE TABLE t (n INT)": True,
        "CREATE CATALOG lake WITH ('type' = 'paimon')": True,
        "DROP TABLE IF EXISTS `lake`.db.t": False,
        "CREATE DATABASE lake.db": False,
        "USE lake.db": True,
        "drop view db.v": False,
        "CREATE TEMPORARY SYSTEM FUNCTION f AS 'F'": True,
        "CREATE VIEW default_catalog.default_database.v AS SELECT 1": True,
        "TRUNCATE TABLE t": False,
        "CREATE CATALOG scratch WITH ('type' = 'generic_in_memory')": True,
        "USE CATALOG scratch": True,
        "ALTER TABLE t RENAME TO u": True,
    }

    assert UserScript.read(";".join(session_only), "a.sql", {}).session_only == tuple(session_only.values())
