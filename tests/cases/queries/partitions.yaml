- name: a chunk is cut into runs of one key, and a null key fails
  sql: |
    create stream In (k int);
    partition with (k of In) begin insert into Out select k, count() as n from In; end;
  steps:
    - {send: {In: [[1], [1], [2], [null], [1]]}, expect: {Out: [[1, 2], [2, 1], [1, 3]]}, rejected: 1}
    - {send: {In: [null]}, rejected: 1}

- name: equal keys of different types meet in one instance
  sql: |
    create stream A (k int);
    create stream B (k string);
    partition with (k of A, k of B) begin
      insert into #Both select 1 as one from A;
      insert into #Both select 1 as one from B;
      insert into Out select count() as n from #Both;
    end;
  steps:
    - {send: {A: [7]}, expect: {Out: [[1]]}}
    - {send: {B: ['7']}, expect: {Out: [[2]]}}
    - {send: {B: ['07']}, expect: {Out: [[1]]}}

- name: an event goes to every range that it is in
  sql: |
    create stream In (v int);
    partition with (v < 10 as 'low' or v > 5 and v < 20 as 'mid' of In) begin
      insert into Out select sum(v) as total from In;
    end;
  steps:
    - {send: {In: [1]}, expect: {Out: [[1]]}}
    - {send: {In: [7]}, expect: {Out: [[8], [7]]}}
    - {send: {In: [50]}}

- name: a stream that is not partitioned reaches the instances that exist
  sql: |
    create stream In (k string);
    create stream Ping (n int);
    partition with (k of In) begin
      insert into Out select k, n from In#window.length(1) join Ping;
    end;
  steps:
    - {send: {Ping: [1]}}
    - {send: {In: [[b], [a]]}}
    - {send: {Ping: [2]}, expect: {Out: [[b, 2], [a, 2]]}}

- name: purge deletes an instance at the first check after it has idled, and only then
  sql: |
    create stream In (k string, v int);
    @purge(enable='true', interval='10 sec', idle.period='1 min')
    partition with (k of In) begin
      insert into Out select k, count() as n, max(v) as top from In#window.length(3);
      insert into Out select k, 0L as n, v as top from In[v < 0]#window.length(100);
    end;
  steps:
    - {send: {In: [[a, 5], [b, -1]]}, expect: {Out: [[a, 1, 5], [b, 1, -1], [b, 0, -1]]}}
    - {at: 69999, send: {In: [a, 1]}, expect: {Out: [[a, 2, 5]]}}
    - {at: 70000, send: {In: [b, 1]}, expect: {Out: [[b, 1, 1]]}}
    - {at: 140000, stored: 0}

- name: a query outside counts the rows of all keys together
  sql: |
    create stream In (k string);
    partition with (k of In) begin insert into Each select k from In; end;
    insert into Out select k, count() as n from Each;
  steps:
    - {send: {In: [a]}, expect: {Out: [[a, 1]]}}
    - {send: {In: [b]}, expect: {Out: [[b, 2]]}}

- name: reals that are equal share an instance
  sql: |
    create stream In (x double);
    partition with (x of In) begin
      insert into Out select count() as n from In;
    end;
  steps:
    - {send: {In: [0.0]}, expect: {Out: [[1]]}}
    - {send: {In: [-0.0]}, expect: {Out: [[2]]}}
