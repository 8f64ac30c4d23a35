CREATE SOURCE Temperatures WITH (type = 'kafka', key = 'roomNo') (roomNo string, celsius double);
CREATE SOURCE Humidities WITH (type = 'kafka', key = 'roomNo') (roomNo string, percent double);
CREATE SINK Climate WITH (type = 'kafka', topic = '${RESULTS:-Climate}') (roomNo string, celsius double, percent double);

INSERT INTO Climate
SELECT t.roomNo, t.celsius, h.percent
FROM Temperatures WINDOW unique:sliding_time(roomNo, 2 min) AS t
    JOIN Humidities WINDOW unique:sliding_time(roomNo, 2 min) AS h
    ON t.roomNo == h.roomNo;
