@App:name('roll-up')
@App:description('Keeps turbine output by minute, hour and day, and reports on any stretch of it')

CREATE STREAM Generation (turbine string, kwh double);
CREATE STREAM ReportRequests (requestID string, turbine string, fromMs long, untilMs long, step string);

CREATE AGGREGATION Yield
SELECT turbine, sum(kwh) AS kwh, max(kwh) AS peak, count() AS readings
FROM Generation
GROUP BY turbine
AGGREGATE EVERY min ... day;

-- A row for each bucket in the stretch, the open one included.
@info(name = 'report')
INSERT INTO Reports
SELECT r.requestID, y.AGG_TIMESTAMP AS startMs, y.kwh, y.peak, y.readings
FROM ReportRequests AS r JOIN Yield AS y ON y.turbine == r.turbine
    WITHIN r.fromMs, r.untilMs PER r.step;
