-- The examples' source. MySQL and PostgreSQL both run this.
CREATE TABLE products (id INT PRIMARY KEY, name VARCHAR(40) NOT NULL);
CREATE TABLE orders (id INT PRIMARY KEY, product_id INT NOT NULL, price DECIMAL(10, 2) NOT NULL, placed_on DATE NOT NULL);
CREATE TABLE shipments (id INT PRIMARY KEY, order_id INT NOT NULL UNIQUE, destination VARCHAR(40));
CREATE TABLE stock (region VARCHAR(8), product_id INT, quantity INT NOT NULL, PRIMARY KEY (region, product_id));
CREATE TABLE visits_1 (id INT PRIMARY KEY, page VARCHAR(40));
CREATE TABLE visits_2 (id INT PRIMARY KEY, page VARCHAR(40));

INSERT INTO products VALUES (1, 'kettle'), (2, 'lamp'), (3, 'stool');
INSERT INTO orders VALUES (1, 1, 24.50, '2026-01-01'), (2, 1, 24.50, '2026-01-01'), (3, 2, 61.00, '2026-01-02');
INSERT INTO shipments VALUES (1, 1, 'Porto'), (2, 3, 'Osaka');
INSERT INTO stock VALUES ('eu', 1, 12), ('eu', 2, 3), ('us', 1, 40);
INSERT INTO visits_1 VALUES (1, '/'), (2, '/lamp');
INSERT INTO visits_2 VALUES (1, '/stool');
