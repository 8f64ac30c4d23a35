@App:description('Gives each bid in euros')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

INSERT INTO Q1 SELECT auction, bidder, price * 0.908 AS euros, dateTime, extra FROM Bids;
