@App:name('result-sets')
@App:description('Answers each enquiry from the rows that match it, at once')

CREATE STREAM StockCounts (product string, depot string, units int);
CREATE STREAM Enquiries (enquiryID string, product string, wanted int);

CREATE TABLE Stock (product string, depot string, units int);
CREATE UNIQUE INDEX place ON TABLE Stock (product, depot);
CREATE WINDOW RecentCounts (product string, depot string, units int) sliding_time(10 min);

@info(name = 'keep-stock')
UPDATE OR INSERT INTO Stock ON Stock.product == product AND Stock.depot == depot
SELECT product, depot, units FROM StockCounts;

@info(name = 'keep-recent')
INSERT INTO RecentCounts SELECT * FROM StockCounts;

-- An enquiry has no window, so the aggregates cover its own matches and nothing else.
-- No closing event is needed, and its own fields pass along.
@info(name = 'availability')
INSERT INTO Availability
SELECT e.enquiryID, count() AS depots, sum(s.units) AS onHand, sum(s.units) >= e.wanted AS enough
FROM Enquiries AS e JOIN Stock AS s ON e.product == s.product;

-- The same over a named window.
@info(name = 'freshness')
INSERT INTO Freshness
SELECT e.enquiryID, count() AS recentCounts
FROM Enquiries AS e JOIN RecentCounts AS r ON e.product == r.product;
