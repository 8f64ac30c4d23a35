@App:description('The ten highest bids of each auction')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q19 AS
SELECT auction, place, bidder, price, dateTime
FROM (SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, dateTime) AS place FROM Bids) AS ranked
WHERE place <= 10;
