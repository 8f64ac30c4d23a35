- name: groups and order go by expression, alias and position, and a column with no name gets one
  sql: |
    create stream In (shop string, at timestamp, cents int);
    insert into Totals select upper(o.shop) town, at::date as day, sum(cents), count(*) + 0
    from In o window tumbling() group by 1, day, cents > 0 order by sum(cents) desc, 1;
    insert into Out select town, sum, column4 from Totals;
  steps:
    - send: {In: [[b, "2026-03-01 09:00", 1], [a, "2026-03-01 10:00", 3], [B, "2026-03-01 11:00", 2], [a, "2026-03-02", 9]]}
      expect: {Out: [[A, 9, 1], [A, 3, 1], [B, 3, 2]]}

- name: an interval is selected as text, and a duration is one
  sql: |
    create stream In (a timestamp, b timestamp);
    insert into Out select b - a as took, a + 90 min as due from In where b - a > 1 day;
  steps:
    - send: {In: [["2026-03-01", "2026-03-02"], ["2026-03-01", "2026-03-02 02:30"]]}
      expect: {Out: [["1 day 02:30:00", "2026-03-01T01:30:00Z"]]}

- name: a time past the year 9999, or a failed cast, fails its row
  sql: |
    create stream In (day date, n string);
    insert into Out select day + cast(n as int) as later from In;
  steps:
    - {send: {In: [["9999-12-31", "1"], ["2026-03-01", "one"], ["2026-03-01", "1"]]}, expect: {Out: [["2026-03-02"]]}, rejected: 2}

- name: stddev is the sample's, and stdDev the population's
  sql: |
    create stream In (v int);
    insert into Out select stddev(v) as sample, stdDev(v) as population from In;
  steps:
    - {send: {In: [[1], [3], [5]]}, expect: {Out: [[2.0, 1.632993161855452]]}}
