@App:description('Keeps the numbers of bids, bidders and auctions of the day, by rank of price')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

INSERT INTO Ranked
SELECT auction, bidder, price, channel, dateTime, time:dateFormat(dateTime, 'yyyy-MM-dd') AS date,
       CASE WHEN price < 10000 THEN 1 WHEN price < 1000000 THEN 2 ELSE 3 END AS rank
FROM Bids;

-- Bids of the other ranks count as one more distinct value, which is then taken off.
INSERT INTO Q15
SELECT date,
       count() AS bids,
       sum(ifThenElse(rank == 1, 1, 0)) AS bids1,
       sum(ifThenElse(rank == 2, 1, 0)) AS bids2,
       sum(ifThenElse(rank == 3, 1, 0)) AS bids3,
       distinctCount(bidder) AS bidders,
       distinctCount(ifThenElse(rank == 1, bidder, -1L)) - max(ifThenElse(rank == 1, 0, 1)) AS bidders1,
       distinctCount(ifThenElse(rank == 2, bidder, -1L)) - max(ifThenElse(rank == 2, 0, 1)) AS bidders2,
       distinctCount(ifThenElse(rank == 3, bidder, -1L)) - max(ifThenElse(rank == 3, 0, 1)) AS bidders3,
       distinctCount(auction) AS auctions,
       distinctCount(ifThenElse(rank == 1, auction, -1L)) - max(ifThenElse(rank == 1, 0, 1)) AS auctions1,
       distinctCount(ifThenElse(rank == 2, auction, -1L)) - max(ifThenElse(rank == 2, 0, 1)) AS auctions2,
       distinctCount(ifThenElse(rank == 3, auction, -1L)) - max(ifThenElse(rank == 3, 0, 1)) AS auctions3
FROM Ranked GROUP BY date;
