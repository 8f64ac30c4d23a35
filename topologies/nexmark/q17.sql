@App:description('Keeps the bids and prices of the day for each auction')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

INSERT INTO Ranked
SELECT auction, bidder, price, channel, dateTime, time:dateFormat(dateTime, 'yyyy-MM-dd') AS date,
       CASE WHEN price < 10000 THEN 1 WHEN price < 1000000 THEN 2 ELSE 3 END AS rank
FROM Bids;

INSERT INTO Q17
SELECT auction, date,
       count() AS bids,
       sum(ifThenElse(rank == 1, 1, 0)) AS bids1,
       sum(ifThenElse(rank == 2, 1, 0)) AS bids2,
       sum(ifThenElse(rank == 3, 1, 0)) AS bids3,
       min(price) AS lowest, max(price) AS highest, avg(price) AS average, sum(price) AS total
FROM Ranked GROUP BY auction, date;
