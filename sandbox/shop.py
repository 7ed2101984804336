"""The demo's shop: a small database, and customers who never stop using it."""

import random
import threading
from contextlib import closing
from typing import Any, Self

import pymysql

from sandbox.addresses import DatabaseAddress

CUSTOMERS = 500
PRODUCTS = 100
NEW_CATALOGUE = 80
"""Fewer, so that a target which missed the TRUNCATE would show it."""
ORDERS = 5000
CLOSED_ORDERS = 600
"""The writer leaves orders up to this id alone, so the stream will never fix damage to them."""
CANCELLED_ORDERS = range(501, 506)
"""Ids that the shop does not have."""

_TABLES = (
    """CREATE TABLE customers (
        id INT PRIMARY KEY, name VARCHAR(100) NOT NULL, city VARCHAR(60), points INT NOT NULL DEFAULT 0)""",
    """CREATE TABLE products (
        id INT PRIMARY KEY, name VARCHAR(100) NOT NULL, price DECIMAL(8,2) NOT NULL, cost DECIMAL(8,2) NOT NULL,
        stock INT NOT NULL)""",
    """CREATE TABLE orders (
        id BIGINT PRIMARY KEY AUTO_INCREMENT, customer_id INT NOT NULL, product_id INT NOT NULL,
        total DECIMAL(10,2) NOT NULL, status ENUM('placed', 'shipped', 'delivered') NOT NULL,
        placed_at DATETIME NOT NULL)""",
)
_NAMES = ("Ada", "Björn", "Chloé", "Dev", "Emeka", "Fatima", "陽菜", "O'Neil")
_CITIES = ("Lagos", "Lisboa", "Malmö", "São Paulo", "大阪", None)
_GOODS = ("kettle", "teapot", "mug", "grinder", "scale")


def query(server: DatabaseAddress, sql: str) -> list[tuple[Any, ...]]:
    """Plain SQL, which owes nothing to the provider."""
    with closing(connect(server)) as connection, connection.cursor() as cursor:
        cursor.execute(sql)
        return list(cursor.fetchall())


def seed(server: DatabaseAddress, database: str) -> None:
    pick = random.Random(1)
    with closing(connect(server, database)) as connection, connection.cursor() as cursor:
        for table in _TABLES:
            cursor.execute(table)
        cursor.executemany(
            "INSERT INTO customers (id, name, city) VALUES (%s, %s, %s)",
            [(n, f"{pick.choice(_NAMES)} {n}", pick.choice(_CITIES)) for n in range(1, CUSTOMERS + 1)],
        )
        orders = (n for n in range(1, ORDERS + 1) if n not in CANCELLED_ORDERS)
        cursor.executemany(
            "INSERT INTO orders VALUES (%s, %s, %s, %s, %s, %s)",
            [(n, *_purchase(pick), "delivered", f"2025-03-{1 + n // 200:02} 12:00:00") for n in orders],
        )
    load_catalogue(server, database, PRODUCTS)


def load_catalogue(server: DatabaseAddress, database: str, products: int) -> None:
    pick = random.Random(products)
    with closing(connect(server, database)) as connection, connection.cursor() as cursor:
        cursor.executemany(
            "INSERT INTO products VALUES (%s, %s, %s, %s, %s)",
            [(n, f"{pick.choice(_GOODS)} no. {n}", n + 4.99, n / 2, 1000) for n in range(1, products + 1)],
        )


class Shoppers:
    """Inserts, updates and deletes rows from a thread, for as long as its `with` block lasts."""

    def __init__(self, server: DatabaseAddress, database: str) -> None:
        self.writes = 0
        self.failure: pymysql.MySQLError | None = None
        self.at_the_till = threading.Lock()
        """Hold it, and nothing is written."""
        self._connection = connect(server, database)
        self._closing_time = threading.Event()
        self._thread = threading.Thread(target=self._shop, name="shoppers", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing_time.set()
        self._thread.join()
        self._connection.close()

    def _shop(self) -> None:
        pick = random.Random(2)
        try:
            while not self._closing_time.wait(0.2):
                with self.at_the_till, self._connection.cursor() as cursor:
                    self._visit(cursor, pick)
        except pymysql.MySQLError as error:
            self.failure = error

    def _visit(self, cursor: Any, pick: random.Random) -> None:
        customer, product, total = _purchase(pick)
        self.writes += cursor.execute(
            "INSERT INTO orders VALUES (NULL, %s, %s, %s, 'placed', UTC_TIMESTAMP())", (customer, product, total)
        )
        shipped, cancelled = (pick.randint(CLOSED_ORDERS + 1, cursor.lastrowid) for _ in range(2))
        self.writes += cursor.execute("UPDATE products SET stock = stock - 1 WHERE id = %s", (product,))
        self.writes += cursor.execute("UPDATE customers SET points = points + 1 WHERE id = %s", (customer,))
        self.writes += cursor.execute("UPDATE orders SET status = 'shipped' WHERE id = %s", (shipped,))
        if pick.random() < 0.3:
            self.writes += cursor.execute("DELETE FROM orders WHERE id = %s", (cancelled,))


def _purchase(pick: random.Random) -> tuple[int, int, float]:
    return pick.randint(1, CUSTOMERS), pick.randint(1, PRODUCTS), pick.randint(500, 20000) / 100


def connect(server: DatabaseAddress, database: str | None = None) -> Any:
    login: dict[str, Any] = {"host": server.host, "port": server.port, "user": server.user, "password": server.password}
    return pymysql.connect(**login, database=database, autocommit=True, read_timeout=60, write_timeout=60)
