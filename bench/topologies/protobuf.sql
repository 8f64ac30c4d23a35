CREATE SOURCE Logins WITH (type = 'kafka', key = 'userID', map.type = 'protobuf', map.schema.def = '${SCHEMA}')
    (userID string, succeeded bool);
CREATE SINK Alerts WITH (type = 'kafka', topic = '${RESULTS:-Alerts}') (userID string, failures long);

PARTITION WITH (userID OF Logins)
BEGIN
    INSERT INTO #Recent
    SELECT userID, sum(ifThenElse(succeeded, 0, 1)) AS failures
    FROM Logins WINDOW sliding_length(3);

    INSERT INTO Alerts SELECT userID, failures FROM #Recent[failures == 3];
END;
