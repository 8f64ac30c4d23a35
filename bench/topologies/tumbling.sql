-- As in the peers, only events move time, so the last window stays open.
@App:playback

CREATE SOURCE Readings WITH (type = 'kafka', key = 'meter') (meter string, watts int);
CREATE SINK Totals WITH (type = 'kafka', topic = '${RESULTS:-Totals}') (meter string, readings long, total long, peak int);

INSERT INTO Totals
SELECT meter, count() AS readings, sum(watts) AS total, max(watts) AS peak
FROM Readings WINDOW tumbling_time(10 sec)
GROUP BY meter;
