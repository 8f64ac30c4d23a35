@App:name('sessions')
@App:description('Sums up each visit to a site once the visitor has left')

-- Browsers report out of order, so the time comes from the event and stragglers get half a minute.
CREATE SOURCE PageViews WITH (type = 'kafka', time = 'viewedAt', lateness = '30 sec')
    (visitor string, page string, viewedAt long);

PARTITION WITH (visitor OF PageViews)
BEGIN
    -- After fifteen quiet minutes, all the views of a visit leave the window as one chunk.
    @info(name = 'end-visit')
    INSERT EXPIRED EVENTS INTO #Ended
    SELECT visitor, page, viewedAt
    FROM PageViews WINDOW session(15 min);

    @info(name = 'sum-up')
    INSERT INTO Visits
    SELECT visitor,
           count() AS views,
           (max(viewedAt) - min(viewedAt)) / 1000 AS lengthSeconds,
           str:groupConcat(page, ' > ') AS path
    FROM #Ended WINDOW batch();
END;
