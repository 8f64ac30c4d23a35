# In Paris, 2026-03-29 starts at 1774738800000 and is 23 hours long.
- name: a daily total follows its zone when the clocks go forward
  sql: |
    create stream In (v int);
    insert into Out select sum(v) as total from In window tumbling_time(1 day, 'Europe/Paris');
    insert into Rows select v from In window tumbling_time(1 day, 'Europe/Paris');
  steps:
    - {at: 1774738799999, send: {In: [1]}}
    - {at: 1774738800000, send: {In: [10]}, expect: {Out: [[1]], Rows: [[1]]}}
    - {at: 1774821599999, send: {In: [100]}}
    - {at: 1774821600000, expect: {Out: [[110]], Rows: [[10], [100]]}}

# In Paris, 2026-10-25 starts at 1792879200000 and is 25 hours long.
- name: the buckets of an aggregation, and the dates that pick them, follow its zone when the clocks go back
  sql: |
    create stream In (v int, at timestamp); create stream Ask (x int);
    create aggregation A with (time.zone='Europe/Paris') select sum(v) as total from In aggregate by at every hour ... month;
    insert into Days select AGG_TIMESTAMP, total from Ask join A within '2026-10-** **:**:**' per 'days';
    insert into Hours select total from Ask join A within '2026-10-25 **:**:**' per 'hours';
  steps:
    - send:
        In: [[1, "2026-10-24T21:59:59Z"], [2, "2026-10-25T02:30:00+02:00"], [4, "2026-10-25T02:30:00+01:00"],
             [8, "2026-10-25T22:59:59Z"], [16, "2026-10-31T23:00:00Z"]]
    - send: {Ask: [0]}
      expect: {Days: [[1792792800000, 1], [1792879200000, 14]], Hours: [[2], [4], [8]]}

# In St. John's, 2010-11-07 started at 1289097000000, and a minute later the clocks went back to 23:01 of the day before.
- name: the time that clocks repeat across midnight is in the new day, for a window and for an aggregation
  sql: |
    create stream In (v int); create stream Ask (x int);
    create aggregation A with (time.zone='America/St_Johns') select sum(v) as total from In aggregate every day;
    insert into Days select AGG_TIMESTAMP, total from Ask join A within '2010-11-** **:**:**' per 'days';
    insert into Out select sum(v) as total from In window tumbling_time(1 day, 'America/St_Johns');
  steps:
    - {at: 1289096999999, send: {In: [1]}}
    - {at: 1289097000000, send: {In: [10]}, expect: {Out: [[1]]}}
    - {at: 1289098800000, send: {In: [100]}}
    - {at: 1289187000000, send: {Ask: [0]}, expect: {Out: [[110]], Days: [[1289010600000, 1], [1289097000000, 110]]}}

- name: a bound that is computed from a date or a wall-clock time is in the aggregation's zone
  sql: |
    create stream In (v int, at timestamp); create stream Ask (day date, at timestamp);
    create aggregation A with (time.zone='Europe/Paris') select sum(v) as total from In aggregate by at every day;
    insert into Field select total from Ask join A within day, day + interval '1 day' per 'days';
    insert into Literal select total from Ask join A
      within timestamp '2026-10-25 00:00', date '2026-10-25' + interval '1 day' per 'days';
    insert into Local select total from Ask join A
      within date_trunc('day', at at time zone 'Europe/Paris'), at per 'days';
    insert into Instant select total from Ask join A
      within timestamptz '2026-10-24 22:30', timestamp '2026-10-25 23:30Z' per 'days';
  steps:
    - send: {In: [[1, "2026-10-24T12:00:00Z"], [2, "2026-10-25T12:00:00Z"], [4, "2026-10-26T12:00:00Z"]]}
    - send: {Ask: ["2026-10-25", "2026-10-25T15:00:00Z"]}
      expect: {Field: [[2]], Literal: [[2]], Local: [[2]], Instant: [[4]]}

# In the Azores, clocks show the midnight of 2026-10-25 twice.
- name: a date picks its day from the first midnight
  sql: |
    create stream In (v int, at timestamp); create stream Ask (day date);
    create aggregation A with (time.zone='Atlantic/Azores') select sum(v) as total from In aggregate by at every day;
    insert into Out select total from Ask join A within day, day + 1 per 'days';
  steps:
    - send: {In: [[1, "2026-10-24T12:00:00Z"], [2, "2026-10-25T12:00:00Z"]]}
    - {send: {Ask: ["2026-10-24"]}, expect: {Out: [[1]]}}
    - {send: {Ask: ["2026-10-25"]}, expect: {Out: [[2]]}}
