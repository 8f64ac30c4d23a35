@App:description('Every bid')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q0 AS
SELECT auction, bidder, price, dateTime, extra FROM Bids;
