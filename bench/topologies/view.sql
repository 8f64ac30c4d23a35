CREATE TABLE Stock WITH (type = 'kafka', primary.key = 'place') (place string, product string, units int);

CREATE VIEW Totals WITH (type = 'kafka', topic = '${RESULTS:-Totals}') AS
SELECT product, count(*) AS depots, sum(units) AS onHand, max(units) AS most FROM Stock GROUP BY product;
