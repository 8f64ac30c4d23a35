@App:description('Picks out the bids on a few auctions')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

INSERT INTO Q2 SELECT auction, price FROM Bids[auction % 123 == 0];
