@App:description('Counts the bids in each session of a bidder')
@App:playback

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

PARTITION WITH (bidder OF Bids)
BEGIN
    INSERT EXPIRED EVENTS INTO #Ended SELECT bidder, dateTime FROM Bids WINDOW session(10 sec);

    INSERT INTO Q11
    SELECT bidder, count() AS bids, min(dateTime) AS startedAt, max(dateTime) + 10000 AS endedAt
    FROM #Ended WINDOW batch();
END;
