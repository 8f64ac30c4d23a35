"""Small topologies for tests of the worker itself."""

COPY = "CREATE STREAM Notes (text string); INSERT INTO Copies SELECT text FROM Notes;"
COUNT = "CREATE STREAM Visits (who string); INSERT INTO Counts SELECT who, count() AS n FROM Visits GROUP BY who;"
COUNT_BY_DECLARED_KEY = """
    CREATE SOURCE Visits WITH (type = 'kafka', key = 'who') (who string);
    INSERT INTO Counts SELECT who, count() AS n FROM Visits GROUP BY who;
"""
