CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT, item TEXT, price REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300000)
INSERT INTO orders SELECT i, 'customer ' || (i * 7919 % 5000), printf('item %06d', i * 31 % 99991), i % 977 FROM n;
CREATE INDEX by_customer ON orders (customer, item);
SELECT count(*), sum(length(items))
FROM (SELECT group_concat(upper(item)) AS items FROM orders GROUP BY customer);
SELECT count(DISTINCT replace(item, '0', 'o')), sum(price) FROM orders;
