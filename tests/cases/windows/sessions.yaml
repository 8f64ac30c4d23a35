- name: a session expires whole after a silence of its gap
  sql: |
    create stream In (v int);
    insert all events into Out select v from In window session(100 millisec);
  steps:
    - {send: {In: [1]}, expect: {Out: [[1]]}}
    - {at: 99, send: {In: [2]}, expect: {Out: [[2]]}}
    - {at: 198}
    - {at: 199, send: {In: [3]}, expect: {Out: [[1], [2], [3]]}}
    - {at: 299, expect: {Out: [[3]]}, stored: 0}

- name: each key has its own session, null included
  sql: |
    create stream In (k string, v int);
    insert all events into Out select k, sum(v) as s from In window session(100 millisec, k) group by k;
  steps:
    - {send: {In: [[a, 1], [b, 2], [null, 8]]}, expect: {Out: [[a, 1], [b, 2], [null, 8]]}}
    - {at: 60, send: {In: [a, 4]}, expect: {Out: [[a, 5]]}}
    - {at: 100, expect: {Out: [[b, null], [null, null]]}}
    - {at: 160, expect: {Out: [[a, null]]}, stored: 0}

- name: sessions that end at one instant expire one after another, in the order that their last rows came
  sql: |
    create stream In (k string, v int);
    insert expired events into Gone select v from In#window.session(100 millisec, k);
  steps:
    - {send: {In: [[a, 1], [b, 2]]}}
    - {at: 50, send: {In: [[b, 3], [a, 4]]}}
    - {at: 150, expect: {Gone: [[2], [3], [1], [4]]}, stored: 0}

- name: latency delays a session's expiry, and a row that is on time starts a new one meanwhile
  sql: |
    create stream In (k string, v int);
    insert expired events into Gone select v from In#window.session(100 millisec, k, 50 millisec);
  steps:
    - {send: {In: [a, 1]}}
    - {at: 120, send: {In: [a, 2]}}
    - {at: 149}
    - {at: 150, expect: {Gone: [[1]]}}
    - {at: 270, expect: {Gone: [[2]]}, stored: 0}

- name: a late row within the latency joins the sessions on either side of it
  sql: |
    create stream In (k string, v int);
    create stream Slow (k string, v int);
    create stream Both (k string, v int);
    insert into Both from In;
    insert into Both from Slow#window.lengthBatch(2)[v > 0];
    insert expired events into Gone select v from Both#window.session(100 millisec, k, 50 millisec);
  steps:
    - {send: {In: [a, 1]}}
    - {at: 70, send: {Slow: [a, 2]}}
    - {at: 120, send: {In: [a, 3]}}
    - {at: 130, send: {Slow: [a, 0]}}
    - {at: 269}
    - {at: 270, expect: {Gone: [[1], [3], [2]]}, stored: 0}

- name: a join sees the rows of open sessions
  sql: |
    create stream In (k string, v int);
    create stream Ask (k string);
    insert into Out select v from Ask join In#window.session(100 millisec, k) on Ask.k == In.k;
  steps:
    - {send: {In: [[a, 1], [b, 2], [a, 3]]}}
    - {at: 99, send: {Ask: [a]}, expect: {Out: [[1], [3]]}}
    - {at: 100, send: {Ask: [a]}, stored: 0}
