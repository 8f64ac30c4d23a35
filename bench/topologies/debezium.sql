CREATE TABLE Orders WITH (type = 'kafka', map.type = 'debezium', primary.key = 'id')
    (id long, customer_id int, amount decimal(12, 2), status string, created_at timestamp);
CREATE SOURCE Enquiries WITH (type = 'kafka') (enquiryID long, id long);
CREATE SINK Answers WITH (type = 'kafka', topic = '${RESULTS:-Answers}')
    (enquiryID long, status string, amount decimal(12, 2));

INSERT INTO Answers
SELECT e.enquiryID, o.status, o.amount FROM Enquiries AS e JOIN Orders AS o ON o.id == e.id;
