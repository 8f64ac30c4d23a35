-- Keeps two tables equal to a shop's database, from Debezium's topics, and checks each payment against them.
@App:name('debezium')

CREATE TABLE Orders WITH (type='kafka', topic='shop.public.orders', map.type='debezium', primary.key='id')
    (id bigint, customer_id int, amount decimal(12,2), status text, created_at timestamp);

CREATE TABLE Customers WITH (type='kafka', topic='shop.public.customers', map.type='debezium', primary.key='id')
    (id int, name text, region text);

CREATE STREAM Payments (order_id bigint, paid decimal(12,2));

@info(name='find-shortfalls')
INSERT INTO Short
SELECT o.id, o.customer_id, o.amount - p.paid AS owed
FROM Payments AS p JOIN Orders AS o ON o.id == p.order_id AND p.paid < o.amount;

@info(name='name-the-debtors')
INSERT INTO Reminders
SELECT s.id AS order_id, c.name, s.owed
FROM Short AS s JOIN Customers AS c ON c.id == s.customer_id;
