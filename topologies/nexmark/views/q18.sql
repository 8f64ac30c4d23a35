@App:description('The last bid of each bidder on each auction')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q18 AS
SELECT auction, bidder, price, channel, url, dateTime, extra
FROM (SELECT *, row_number() OVER (PARTITION BY auction, bidder ORDER BY dateTime DESC) AS place FROM Bids) AS ranked
WHERE place = 1;
