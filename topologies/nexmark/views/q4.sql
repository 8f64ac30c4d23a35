@App:description('The average winning price of each category')

CREATE SOURCE Auctions WITH (type = 'kafka', key = 'id')
    (id long, itemName string, description string, initialBid long, reserve long, dateTime timestamp, expires timestamp,
     seller long, category long, extra string);
CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q4 AS
SELECT category, avg(CAST(best AS double)) AS average
FROM (
    SELECT a.id, a.category, max(b.price) AS best
    FROM Auctions a JOIN Bids b ON b.auction = a.id AND b.dateTime BETWEEN a.dateTime AND a.expires
    GROUP BY a.id, a.category
) AS winning
GROUP BY category;
