@App:description('The bids on a few auctions')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime timestamp, extra string);

CREATE VIEW Q2 AS
SELECT auction, price FROM Bids WHERE auction % 123 = 0;
