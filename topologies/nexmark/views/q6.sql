@App:description('The average price of the last ten sales of each seller')

CREATE SOURCE Auctions WITH (type = 'kafka', key = 'id')
    (id long, itemName string, description string, initialBid long, reserve long, dateTime timestamp, expires timestamp,
     seller long, category long, extra string);
CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q6 AS
SELECT id, seller, avg(price) OVER (PARTITION BY seller ORDER BY bidAt ROWS BETWEEN 9 PRECEDING AND CURRENT ROW) AS average
FROM (
    SELECT *, row_number() OVER (PARTITION BY id ORDER BY price DESC, bidAt) AS place
    FROM (
        SELECT a.id, a.itemName, a.seller, a.category, b.bidder, b.price, b.dateTime AS bidAt
        FROM Auctions a JOIN Bids b ON b.auction = a.id AND b.dateTime BETWEEN a.dateTime AND a.expires
    ) AS valid
) AS ranked
WHERE place = 1;
