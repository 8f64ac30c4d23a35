-- Revenue by region and the three best customers, kept true while a shop's database edits and deletes its rows.
@App:name('revenue')

CREATE TABLE Orders WITH (type='kafka', topic='shop.public.orders', map.type='debezium', primary.key='id')
    (id bigint, customer_id int, amount decimal(12,2), status text);

CREATE TABLE Customers WITH (type='kafka', topic='shop.public.customers', map.type='debezium', primary.key='id')
    (id int, name text, region text);

CREATE VIEW Spending AS
SELECT c.id, c.name, c.region, sum(o.amount) AS spent
FROM Orders o JOIN Customers c ON c.id = o.customer_id
WHERE o.status <> 'cancelled'
GROUP BY c.id, c.name, c.region;

CREATE VIEW Revenue AS
SELECT region, sum(spent) AS revenue, count(*) AS buyers FROM Spending GROUP BY region;

CREATE VIEW BestCustomers AS
SELECT row_number() OVER (ORDER BY spent DESC, id) AS place, name, spent FROM Spending QUALIFY place <= 3;
