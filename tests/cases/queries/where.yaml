- name: where filters before the sum, and tests an aggregate after it
  sql: |
    create stream In (status string, amount long);
    insert into Out select sum(amount) as total from In where status = 'paid' and total > 50;
  steps:
    - {send: {In: [cancelled, 100]}}
    - {send: {In: [paid, 5]}}
    - {send: {In: [paid, 50]}, expect: {Out: [[55]]}}

- name: where on a selected value that is no aggregate filters too
  sql: |
    create stream In (status string, amount long);
    insert into Out select str:lower(status) as state, sum(amount) as amount from In where state = 'paid' and In.amount > 0;
  steps:
    - {send: {In: [[Void, 100], [PAID, 5], [paid, -1]]}, expect: {Out: [[paid, 5]]}}

- name: a window that is aggregated holds only rows that pass
  sql: |
    create stream In (v int);
    insert into Out select sum(v) as total from In window tumbling_length(2) where v > 0;
  steps:
    - {send: {In: [1]}}
    - {send: {In: [-5]}}
    - {send: {In: [2]}, expect: {Out: [[3]]}}

- name: a row that does not pass still replaces its key's row in a unique window
  sql: |
    create stream In (id int, open bool);
    insert into Out select count() as n from In window unique:ever(id) where open;
  steps:
    - {send: {In: [1, true]}, expect: {Out: [[1]]}}
    - {send: {In: [1, false]}}
    - {send: {In: [2, true]}, expect: {Out: [[1]]}}

- name: a row that where leaves out can't fail in the select list
  sql: |
    create stream In (v int);
    insert into Out select v * v as square from In where v < 1000;
  steps:
    - {send: {In: [[100000], [3]]}, expect: {Out: [[9]]}}

- name: where filters the pairs of an outer join before they are counted
  sql: |
    create stream In (k int); create stream Add (k int, v int); create table T (k int, v int);
    insert into T from Add;
    insert into Out select count() as n from In left outer join T on T.k == In.k where v is null or v > 5;
  steps:
    - {send: {Add: [[1, 1], [1, 6], [1, 7], [1, 2], [2, 1]]}}
    - {send: {In: [1]}, expect: {Out: [[2]]}}
    - {send: {In: [2]}}
    - {send: {In: [3]}, expect: {Out: [[1]]}}

- name: where filters the matches of a pattern before they are summed
  sql: |
    create stream In (v int);
    insert into Out select sum(b.v) as total from every a=In -> b=In where b.v > a.v;
  steps:
    - {send: {In: [9]}}
    - {send: {In: [1]}}
    - {send: {In: [2]}, expect: {Out: [[2]]}}
