@App:description('The numbers of bids, bidders and auctions of the day, by rank of price')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q15 AS
SELECT CAST(dateTime AS date) AS bidDay,
       count(*) AS bids,
       count(*) FILTER (WHERE price < 10000) AS bids1,
       count(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS bids2,
       count(*) FILTER (WHERE price >= 1000000) AS bids3,
       count(DISTINCT bidder) AS bidders,
       count(DISTINCT bidder) FILTER (WHERE price < 10000) AS bidders1,
       count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS bidders2,
       count(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS bidders3,
       count(DISTINCT auction) AS auctions,
       count(DISTINCT auction) FILTER (WHERE price < 10000) AS auctions1,
       count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS auctions2,
       count(DISTINCT auction) FILTER (WHERE price >= 1000000) AS auctions3
FROM Bids
GROUP BY CAST(dateTime AS date);
