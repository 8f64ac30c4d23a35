@App:name('rooms')
@App:description('Pairs the heat and moisture readings of each room')

-- Two kinds of sensor report on their own topics, each at its own pace.
CREATE STREAM Temperatures (roomNo string, celsius double);
CREATE STREAM Humidities (roomNo string, percent double);

-- Each side keeps a room's newest reading for two minutes. A reading from either side
-- gives a row if the other side has one that fresh.
@info(name = 'pair')
INSERT INTO RoomClimate
SELECT t.roomNo, t.celsius, h.percent
FROM Temperatures WINDOW unique:sliding_time(roomNo, 2 min) AS t
    JOIN Humidities WINDOW unique:sliding_time(roomNo, 2 min) AS h
    ON t.roomNo == h.roomNo;

-- Every temperature is logged, with a null where the room's other sensor has gone quiet.
@info(name = 'log')
INSERT INTO TemperatureLog
SELECT t.roomNo, t.celsius, h.percent
FROM Temperatures AS t
    LEFT OUTER JOIN Humidities WINDOW unique:sliding_time(roomNo, 2 min) AS h
    ON t.roomNo == h.roomNo;
