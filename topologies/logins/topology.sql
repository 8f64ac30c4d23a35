@App:name('logins')
@App:description('Alerts when a user fails to log in three times running')

-- `key` says that producers already key the topic by userID, with Java's murmur2
-- (librdkafka: partitioner=murmur2_random), so no shuffle is needed.
CREATE SOURCE Logins WITH (type = 'kafka', key = 'userID') (userID string, succeeded bool);

-- A user who stays away for a day is forgotten.
@purge(enable = 'true', interval = '10 min', idle.period = '1 day')
PARTITION WITH (userID OF Logins)
BEGIN
    @info(name = 'count-failures')
    INSERT INTO #Recent
    SELECT userID, sum(ifThenElse(succeeded, 0, 1)) AS failures
    FROM Logins WINDOW sliding_length(3);

    @info(name = 'alert')
    INSERT INTO LoginAlerts
    SELECT userID, failures
    FROM #Recent[failures == 3];
END;
