@App:description('Every two seconds, names the auction with the most bids in the last ten')
@App:playback

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

CREATE TRIGGER Tick WITH (interval = 2 sec);

INSERT INTO Recent SELECT auction, dateTime FROM Bids;

-- The window is longer than the period, so that a bid on its very edge is still there.
INSERT INTO Q5
SELECT b.auction, count() AS bids, t.triggered_time AS periodEnd
FROM Tick AS t JOIN Recent WINDOW sliding_time(10001 millisec) AS b ON b.dateTime >= t.triggered_time - 10000
GROUP BY b.auction
ORDER BY bids DESC, auction LIMIT 1;
