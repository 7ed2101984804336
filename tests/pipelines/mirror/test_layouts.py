"""The binary log names no columns, so the job must know what each table looked like at each point of it."""

from airflow_provider_flinkcdc.model.requests import Stop

COLUMNS = "SELECT id, `unit price`, size, name FROM items ORDER BY id"


def test_rows_between_several_alters_in_a_backlog_reach_their_own_columns(mirror, source, target):
    source.run(
        "CREATE TABLE items (id INT PRIMARY KEY, `unit price` INT UNSIGNED, size ENUM('s', 'm,l', 'it''s'),"
        " name VARCHAR(9) CHARACTER SET latin1); INSERT INTO items VALUES (1, 1, 's', 'a')"
    )
    mirror.deploy()
    mirror.wait()
    mirror.run(Stop())

    def insert(number, size):
        return f"INSERT INTO items (id, `unit price`, size, name) VALUES ({number}, 4000000000, {size}, 'é{number}')"

    steps = [
        "ALTER TABLE items ADD COLUMN first INT DEFAULT 7 FIRST",
        insert(2, "'m,l'"),
        "/* by hand */ ALTER TABLE `items` MODIFY size ENUM('it''s', 'm,l', 's') AFTER name",
        insert(3, "'it''s'"),
        "ALTER TABLE items DROP COLUMN first, MODIFY name VARCHAR(9) CHARACTER SET utf8mb4 FIRST",
        insert(4, "'m,l'"),
        "CREATE TABLE _items_new (id INT PRIMARY KEY, `unit price` INT UNSIGNED, size ENUM('s', 'm,l', 'it''s'),"
        " name VARCHAR(9) CHARACTER SET latin1)",
        f"INSERT INTO _items_new {COLUMNS}",
        "RENAME TABLE items TO _items_old, _items_new TO items",
        insert(5, "'s'"),
        "UPDATE items SET id = 9 WHERE id = 1",
    ]
    source.run("; ".join(steps))
    mirror.deploy()
    mirror.wait()

    assert target.rows(COLUMNS) == source.rows(COLUMNS)
