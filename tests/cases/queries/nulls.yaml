- name: and, or and not have three values
  sql: |
    create stream In (p bool, q bool);
    insert into Out select p and q as both, p or q as either, not (p and q) as nand from In;
    insert into Passed select p from In[not (p and q)];
  steps:
    - {send: {In: [null, false]}, expect: {Out: [[false, null, true]], Passed: [[null]]}}
    - {send: {In: [null, true]}, expect: {Out: [[null, true, null]]}}
    - {send: {In: [true, true]}, expect: {Out: [[true, true, false]]}}
    - {send: {In: [false, false]}, expect: {Out: [[false, false, true]], Passed: [[false]]}}

- name: a null passes no negated test
  sql: |
    create stream In (a int, s string);
    insert into Out from In[a != 5 or a not in (5) or a not between 1 and 9 or not (a > 1) or s not like 'x%'
                            or not regex:find('x', s) or not (a == 5) or case when a != 5 then true else false end];
  steps:
    - {send: {In: [null, null]}}
    - {send: {In: [0, null]}, expect: {Out: [[0, null]]}}

- name: a null deletes no row of a table
  sql: |
    create stream Add (id int, owner string); create stream Keep (owner string); create stream Ask (x int);
    create table T (id int, owner string);
    insert into T from Add;
    delete T on T.owner != owner from Keep;
    insert into Out select T.id from Ask join T;
  steps:
    - {send: {Add: [[1, a], [2, null], [3, b]]}}
    - {send: {Keep: [null]}}
    - {send: {Ask: [0]}, expect: {Out: [[1], [2], [3]]}}
    - {send: {Keep: [a]}}
    - {send: {Ask: [0]}, expect: {Out: [[1], [2]]}}

- name: a null differs from no earlier step of a pattern
  sql: |
    create stream In (city string);
    insert into Out select b.city from every a=In -> b=In[city != a.city];
  steps:
    - {send: {In: [oslo]}}
    - {send: {In: [null]}}
    - {send: {In: [rome]}, expect: {Out: [[rome]]}}

- name: a null primary key fails its row, and nulls do not clash in another unique index
  sql: |
    create stream Add (id int, email string); create stream Move (id int, to int); create stream Ask (x int);
    create table T with (primary.key='id') (id int, email string);
    create unique index byEmail on table T (email);
    update or insert into T on T.id == id from Add;
    update T set T.id = to on T.id == id from Move;
    insert into Out select T.id from Ask join T;
  steps:
    - {send: {Add: [[1, null], [null, x], [2, null]]}, rejected: 1}
    - {send: {Move: [1, null]}, rejected: 1}
    - {send: {Ask: [0]}, expect: {Out: [[1], [2]]}}
