-- Loads, indexes, queries and changes a shop's tables. :orders is the number of orders.

CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, region INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, day TEXT, cents INTEGER, note TEXT);
CREATE INDEX customers_by_name ON customers (name);
CREATE INDEX orders_by_customer ON orders (customer, day);

WITH RECURSIVE dice(n, roll) AS (
    SELECT 1, 1 UNION ALL SELECT n + 1, roll * 48271 % 2147483647 FROM dice WHERE n < :orders / 10)
INSERT INTO customers SELECT n, printf('%x-%d', roll, n), roll % 23 FROM dice;

WITH RECURSIVE dice(n, roll) AS (
    SELECT 1, 7 UNION ALL SELECT n + 1, roll * 48271 % 2147483647 FROM dice WHERE n < :orders)
INSERT INTO orders
SELECT n, 1 + roll % (:orders / 10), date('2020-01-01', (roll / 7 % 1500) || ' days'),
       roll / 11 % 50000, json_object('item', printf('%x', roll), 'count', roll / 13 % 9)
FROM dice;

CREATE INDEX orders_by_day ON orders (day, cents);

SELECT region, count(*), sum(cents), count(DISTINCT day)
FROM orders JOIN customers ON customers.id = customer GROUP BY region;

-- The last digits of a fraction would show Valgrind's shorter long double.
SELECT strftime('%Y-%m', day) AS month, CAST(avg(cents) AS INTEGER), sum(note ->> 'count')
FROM orders GROUP BY month;

SELECT count(*), sum(running) FROM (
    SELECT sum(cents) OVER latest AS running, rank() OVER latest AS place FROM orders
    WINDOW latest AS (PARTITION BY customer ORDER BY day DESC)) WHERE place <= 3;

SELECT count(*) FROM orders WHERE note LIKE '%a_c%' OR note GLOB '*[0-3]ff*';

SELECT name FROM customers
ORDER BY (SELECT max(cents) - min(cents) FROM orders WHERE customer = customers.id), name LIMIT 20;

BEGIN;
UPDATE orders SET cents = cents * 11 / 10, note = upper(note) WHERE customer % 5 = 0;
DELETE FROM orders WHERE cents % 7 = 0;
COMMIT;

SELECT count(*), sum(cents), max(note) FROM orders;
PRAGMA quick_check;
