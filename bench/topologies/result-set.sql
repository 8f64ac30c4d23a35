CREATE SOURCE StockCounts WITH (type = 'kafka', key = 'product') (product string, depot string, units int);
CREATE SOURCE Enquiries WITH (type = 'kafka', key = 'product') (enquiryID long, product string);
CREATE SINK Availability WITH (type = 'kafka', topic = '${RESULTS:-Availability}')
    (enquiryID long, depots long, onHand long);

CREATE TABLE Stock (product string, depot string, units int);
CREATE UNIQUE INDEX place ON TABLE Stock (product, depot);

UPDATE OR INSERT INTO Stock ON Stock.product == product AND Stock.depot == depot
SELECT product, depot, units FROM StockCounts;

INSERT INTO Availability
SELECT e.enquiryID, count() AS depots, sum(s.units) AS onHand
FROM Enquiries AS e JOIN Stock AS s ON e.product == s.product;
