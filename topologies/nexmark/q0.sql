@App:description('Passes every bid through')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

INSERT INTO Q0 SELECT auction, bidder, price, dateTime, extra FROM Bids;
