- name: length expires the oldest row ahead of the one that pushes it out
  sql: |
    create stream In (v int);
    insert all events into All select v from In window sliding_length(2);
    insert expired events into Gone select v from In window sliding_length(2);
  steps:
    - {send: {In: [[1], [2]]}, expect: {All: [[1], [2]]}}
    - {send: {In: [3]}, expect: {All: [[1], [3]], Gone: [[1]]}}
    - {send: {In: [[4], [5]]}, expect: {All: [[2], [4], [3], [5]], Gone: [[2], [3]]}, stored: 2}

- name: a length of zero expires each row at once and stores nothing
  sql: |
    create stream In (v int);
    insert all events into All select v from In#window.length(0);
    insert into Sum select sum(v) as s from In#window.length(0);
  steps:
    - {send: {In: [4]}, expect: {All: [[4], [4]], Sum: [[4]]}}
    - {send: {In: [5]}, expect: {All: [[5], [5]], Sum: [[5]]}, stored: 0}

- name: the minimum is found again when the window holds it twice
  sql: |
    create stream In (v int);
    insert into Out select min(v) as low from In#window.length(3);
  steps:
    - {send: {In: [[4], [1], [4]]}, expect: {Out: [[1]]}}
    - {send: {In: [7]}, expect: {Out: [[1]]}}
    - {send: {In: [8]}, expect: {Out: [[4]]}}

- name: time expires a row when its age equals the duration, and stamps it with that time
  sql: |
    create stream In (v int);
    insert expired events into Gone select v, eventTimestamp() as at from In window sliding_time(100 millisec);
  steps:
    - {at: 10, send: {In: [1]}}
    - {at: 50, send: {In: [2]}}
    - {at: 109}
    - {at: 110, expect: {Gone: [[1, 110]]}}
    - {at: 900, expect: {Gone: [[2, 150]]}, stored: 0}

- name: time expires what is due ahead of an arrival at that instant
  sql: |
    create stream In (v int);
    insert all events into Out select sum(v) as s from In#window.time(100);
  steps:
    - {send: {In: [1]}, expect: {Out: [[1]]}}
    - {at: 40, send: {In: [20]}, expect: {Out: [[21]]}}
    - {at: 100, send: {In: [300]}, expect: {Out: [[20], [320]]}}
    - {at: 200, expect: {Out: [[300], [null]]}, stored: 0}

- name: timeLength expires by count and by age, and no row twice
  sql: |
    create stream In (v int);
    insert expired events into Gone select v from In window sliding_time_length(100 millisec, 2);
  steps:
    - {send: {In: [1]}}
    - {at: 10, send: {In: [2]}}
    - {at: 20, send: {In: [3]}, expect: {Gone: [[1]]}}
    - {at: 109}
    - {at: 110, expect: {Gone: [[2]]}}
    - {at: 120, expect: {Gone: [[3]]}, stored: 0}

- name: externalTime follows its field and not the clock, and a null there fails the row
  sql: |
    create stream In (t long, v int);
    insert all events into Out select v from In window sliding_external_time(t, 100 millisec);
  steps:
    - {send: {In: [[1000, 1], [1099, 2]]}, expect: {Out: [[1], [2]]}}
    - {at: 5000}
    - {send: {In: [null, 9]}, rejected: 1}
    - {send: {In: [1100, 3]}, expect: {Out: [[1], [3]]}}
    - {send: {In: [2000, 4]}, expect: {Out: [[2], [3], [4]]}, stored: 1}

- name: delay holds each row back, and nothing expires
  sql: |
    create stream In (v int);
    insert all events into Out select v from In window delay(100 millisec);
  steps:
    - {send: {In: [[1], [2]]}}
    - {at: 30, send: {In: [3]}}
    - {at: 100, expect: {Out: [[1], [2]]}}
    - {at: 1000, expect: {Out: [[3]]}, stored: 0}

- name: a row that is already too old when it enters a window still comes in before it leaves
  sql: |
    create stream In (v int);
    insert into Late select v from In#window.lengthBatch(2);
    insert all events into Out select count() as n from Late#window.time(50);
  steps:
    - {send: {In: [1]}}
    - {at: 500, send: {In: [2]}, expect: {Out: [[1]]}}
    - {at: 550, expect: {Out: [[0]]}, stored: 0}

- name: sort expires the row that sorts last, which may be the new one
  sql: |
    create stream In (k string, v int);
    insert all events into Out select k, v from In#window.sort(2, v, 'desc', k, 'asc');
  steps:
    - {send: {In: [[b, 5], [a, 7]]}, expect: {Out: [[b, 5], [a, 7]]}}
    - {send: {In: [c, 1]}, expect: {Out: [[c, 1], [c, 1]]}}
    - {send: {In: [a, 5]}, expect: {Out: [[a, 5], [b, 5]]}}
    - {send: {In: [z, null]}, expect: {Out: [[z, null], [z, null]]}, stored: 1}

- name: a descending sort puts a text before its own prefix
  sql: |
    create stream In (k string);
    insert expired events into Gone select k from In#window.sort(1, k, 'desc');
  steps:
    - {send: {In: [[ab], [abc]]}, expect: {Gone: [[ab]]}}
    - {send: {In: [b]}, expect: {Gone: [[abc]]}}

- name: the extremes of a sort window follow rows that leave out of order
  sql: |
    create stream In (v int);
    insert all events into Out select max(v) as high from In#window.sort(2, v);
  steps:
    - {send: {In: [[3], [5]]}, expect: {Out: [[5]]}}
    - {send: {In: [9]}, expect: {Out: [[5]]}}
    - {send: {In: [1]}, expect: {Out: [[3]]}}

- name: expression expires the oldest rows until its condition holds
  sql: |
    create stream In (v int);
    insert all events into Out select v from In window sliding_expression('sum(v) <= 10');
  steps:
    - {send: {In: [[2], [3], [4]]}, expect: {Out: [[2], [3], [4]]}}
    - {send: {In: [5]}, expect: {Out: [[2], [3], [5]]}}
    - {send: {In: [11]}, expect: {Out: [[4], [5], [11], [11]]}, stored: 0}

- name: expression sees the first and the last row, and their timestamps
  sql: |
    create stream In (v int);
    insert expired events into ByValue select v from In#window.expression('last.v - first.v < 5');
    insert expired events into ByTime select v
    from In#window.expression('eventTimestamp(last) - eventTimestamp(first) < 100');
  steps:
    - {send: {In: [1]}}
    - {at: 60, send: {In: [6]}, expect: {ByValue: [[1]]}}
    - {at: 100, send: {In: [7]}, expect: {ByTime: [[1]]}}

- name: each key of a partition has its own totals in an expression window
  sql: |
    create stream In (k string, v int);
    partition with (k of In) begin
      insert expired events into Gone select k, v from In#window.expression('sum(v) < 10');
    end;
  steps:
    - {send: {In: [[a, 6], [b, 7]]}}
    - {send: {In: [a, 5]}, expect: {Gone: [[a, 6]]}}

- name: frequent drops a newcomer that finds no room, at a cost to every counted key
  sql: |
    create stream In (k string, v int);
    insert all events into Out select k, v from In#window.frequent(1, k);
  steps:
    - {send: {In: [[a, 1], [a, 2]]}, expect: {Out: [[a, 1], [a, 2]]}}
    - {send: {In: [b, 3]}}
    - {send: {In: [c, 4]}, expect: {Out: [[a, 2], [c, 4]]}, stored: 1}

- name: lossyFrequent passes the keys above its support, and forgets rare ones
  sql: |
    create stream In (k string);
    insert into Passed select k from In#window.lossyFrequent(0.6, 0.25, k);
    insert expired events into Gone select k from In#window.lossyFrequent(0.6, 0.25, k);
  steps:
    - {send: {In: [[a], [a]]}, expect: {Passed: [[a], [a]]}}
    - {send: {In: [b]}}
    - {send: {In: [a]}, expect: {Passed: [[a]], Gone: [[b]]}}
