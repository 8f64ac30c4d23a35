@App:description('The bids and prices of the day for each auction')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q17 AS
SELECT auction, CAST(dateTime AS date) AS bidDay,
       count(*) AS bids,
       count(*) FILTER (WHERE price < 10000) AS bids1,
       count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS bids2,
       count(*) FILTER (WHERE price >= 1000000) AS bids3,
       min(price) AS lowest, max(price) AS highest, avg(CAST(price AS double)) AS average, sum(price) AS total
FROM Bids
GROUP BY auction, CAST(dateTime AS date);
