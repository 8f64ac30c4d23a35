@App:description('Gives the highest bid of every ten seconds')
@App:playback

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

INSERT INTO Q7
SELECT auction, bidder, price, dateTime, extra
FROM Bids WINDOW tumbling_time(10 sec)
ORDER BY price DESC, dateTime LIMIT 1;
