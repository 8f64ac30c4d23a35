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

- name: having tests a key that is not selected, also when a batch is totalled as it comes
  sql: |
    create stream In (shop string, cents int);
    insert into Out select sum(cents) as total from In window tumbling_time(1 sec) group by shop having shop <> 'x';
    insert into Usual select shop, mode(cents) as cents from In window tumbling_time(1 sec) group by all;
  steps:
    - {at: 0, send: {In: [[a, 1], [x, 5], [a, 2], [a, 2]]}}
    - {at: 1000, expect: {Out: [[5]], Usual: [[a, 2], [x, 5]]}}

- name: a join goes by using, and nulls sort last
  sql: |
    create stream In (k int); create table T with (type='kafka') (k int, v int);
    insert into Out select v from In i join T using (k) order by v desc nulls last;
    insert into Rising select v from In i join T using (k) order by v nulls last;
  steps:
    - {send: {T: [[1, null], [1, 2], [2, 9], [1, 3]]}}
    - {send: {In: [1]}, expect: {Out: [[3], [2], [null]], Rising: [[2], [3], [null]]}}
