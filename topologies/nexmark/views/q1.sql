@App:description('Each bid in euros')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q1 AS
SELECT auction, bidder, price * 0.908 AS euros, dateTime, extra FROM Bids;
