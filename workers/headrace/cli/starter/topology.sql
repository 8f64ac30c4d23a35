-- Reads JSON objects from the topic Orders, and writes to the topic Revenue.
CREATE STREAM Orders (shop string, amount double);

@info(name = 'revenue-by-minute')
INSERT INTO Revenue
SELECT shop, count() AS orders, sum(amount) AS total
FROM Orders WINDOW tumbling_time(1 min)
GROUP BY shop;
