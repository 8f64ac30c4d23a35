@App:description('Gives each bid the number of its channel, from the name or from the address')

CREATE SOURCE Bids WITH (type = 'kafka', key = 'auction')
    (auction long, bidder long, price long, channel string, url string, dateTime long, extra string);

INSERT INTO Q21
SELECT auction, bidder, price, channel,
       CASE str:lower(channel)
           WHEN 'web' THEN '0' WHEN 'phone' THEN '1' WHEN 'tablet' THEN '2' WHEN 'kiosk' THEN '3'
           ELSE regex:group('[?&]channel_id=([^&]*)', url, 1)
       END AS channelID
FROM Bids
HAVING channelID IS NOT NULL;
