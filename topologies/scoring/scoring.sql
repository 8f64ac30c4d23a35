-- Scores each payment with a scikit-learn model, from what its card has done in the last ten minutes.
-- Name model.py to each command: headrace run scoring.sql --import model.py --input events.jsonl

CREATE SOURCE Payments WITH (type='kafka', key='card') (card string, amount double);

INSERT INTO Features
SELECT card, amount, count() AS tries, avg(amount) AS usual
FROM Payments WINDOW SLIDING_TIME(10 min)
GROUP BY card;

-- The call stands in a query of its own, so that it gets a whole batch of these rows at once.
INSERT INTO Suspects
SELECT card, amount, fraud:risk(amount, tries, usual) AS risk
FROM Features
HAVING risk > 0.5;
