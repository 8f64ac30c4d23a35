@App:description('The people who register and open an auction in the same ten seconds')
@App:playback

CREATE SOURCE People WITH (type = 'kafka', key = 'id', time = 'dateTime', lateness = '0')
    (id long, name string, email string, card string, city string, state string, dateTime timestamp, extra string);
CREATE SOURCE Auctions WITH (type = 'kafka', key = 'id', time = 'dateTime', lateness = '0')
    (id long, itemName string, description string, initialBid long, reserve long, dateTime timestamp, expires timestamp,
     seller long, category long, extra string);

CREATE VIEW Q8 AS
SELECT p.id, p.name, p.window_start AS startedAt
FROM (
    SELECT id, name, window_start, window_end FROM TUMBLE(People, dateTime, INTERVAL '10' SECOND)
    GROUP BY id, name, window_start, window_end
) AS p JOIN (
    SELECT seller, window_start, window_end FROM TUMBLE(Auctions, dateTime, INTERVAL '10' SECOND)
    GROUP BY seller, window_start, window_end
) AS a ON a.seller = p.id AND a.window_start = p.window_start AND a.window_end = p.window_end
EMIT FINAL;
