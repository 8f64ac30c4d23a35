CREATE SOURCE Logins WITH (type = 'kafka', key = 'userID') (userID string, succeeded bool);
CREATE SINK Outcomes WITH (type = 'kafka', topic = '${RESULTS:-Outcomes}', key = '{{userID}}')
    (userID string, outcome string);

INSERT INTO Outcomes SELECT userID, ifThenElse(succeeded, 'accepted', 'refused') AS outcome FROM Logins;
