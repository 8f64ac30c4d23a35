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
