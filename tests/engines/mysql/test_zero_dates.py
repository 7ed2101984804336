"""A blog's posts, as WordPress keeps them: a draft has a zero date."""

import pytest

from airflow_provider_flinkcdc.model.errors import NotCaughtUp
from airflow_provider_flinkcdc.model.requests import Backfill

POSTS = """
    SET sql_mode = '';
    CREATE TABLE posts (
        ID BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
        title TEXT NOT NULL,
        published_at DATETIME NOT NULL DEFAULT '0000-00-00 00:00:00'
    ) CHARSET utf8mb4 COLLATE utf8mb4_unicode_520_ci;
    INSERT INTO posts (title, published_at) VALUES ('Hello', '2024-05-01 10:00:00'), ('Draft', DEFAULT)
"""
EDITS = "SET sql_mode = ''; UPDATE posts SET title = 'Edited' WHERE ID = 2; INSERT INTO posts (title) VALUES ('Idea')"


@pytest.mark.parametrize(
    ("engine", "zero"), [pytest.param("mysql", "0000-00-00 00:00:00", marks=pytest.mark.slow), ("postgres", None)]
)
def test_the_job_checks_repairs_and_backfills_agree_on_a_zero_date(examples, make_database, engine, zero):
    def dates():
        rows = target.rows("SELECT title, CAST(published_at AS CHAR(19)) FROM posts")
        return dict(rows)

    def damage():
        target.run("UPDATE posts SET published_at = '1970-01-01' WHERE title = 'Edited'")

    examples.shop.run(POSTS)
    examples.connect(blog=(target := make_database(engine)).airflow_json)
    mirror = examples.mirror("mysql_shop", "blog", ["posts"])
    told = [
        problem.warning and "`posts`.`published_at` become NULL" in problem.message
        for problem in mirror.plan().problems
    ]
    assert told == ([] if zero else [True])
    mirror.deploy()
    mirror.wait()
    examples.shop.run(EDITS)

    right = {"Hello": "2024-05-01 10:00:00", "Edited": zero, "Idea": zero}
    assert (mirror.verdicts(), dates()) == ({"posts": (0, 0, 0)}, right)
    damage()
    assert mirror.verdicts() == {"posts": (0, 0, 1)}
    mirror.verdicts(repair=True)
    assert dates() == right
    for only_differences in (True, False):
        damage()
        mirror.run(Backfill(only_differences=only_differences))
        assert dates() == right

    if engine == "postgres":
        examples.shop.run("UPDATE posts SET title = CONCAT('a', CHAR(0), 'b') WHERE ID = 1")
        with pytest.raises(NotCaughtUp, match=r"`posts`, key \(1\), column `title`"):
            mirror.wait()
