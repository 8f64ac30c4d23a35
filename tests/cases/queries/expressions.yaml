- name: integer division and remainder go toward zero, and a zero divisor gives null
  sql: |
    create stream In (a int, b int);
    insert into Out select a / b as q, a % b as r, a / 2.0 as half, 7.5 % b as left from In;
  steps:
    - {send: {In: [-7, 2]}, expect: {Out: [[-3, -1, -3.5, 1.5]]}}
    - {send: {In: [7, -2]}, expect: {Out: [[-3, 1, 3.5, 1.5]]}}
    - {send: {In: [7, 0]}, expect: {Out: [[null, null, 3.5, null]]}}
    - {send: {In: [-2147483648, -1]}, rejected: 1}

- name: an int or a long that overflows fails its row, and a float is rounded after each step
  sql: |
    create stream In (i int, l long, f float);
    insert into Out select i + 1 as i, l * 2 as l, i + 1L as wide, f + 1 + 1 as f from In;
  steps:
    - {send: {In: [2147483647, 1, 0.0]}, rejected: 1}
    - {send: {In: [1, 9223372036854775807, 0.0]}, rejected: 1}
    - {send: {In: [2147483646, 4, 16777216.0]}, expect: {Out: [[2147483647, 8, 2147483647, 16777216.0]]}}

- name: a comparison with null is null
  sql: |
    create stream In (a int, b int, p bool);
    insert into Out
    select a == b as eq, a != b as ne, a < 1 as lt, a != 1 as not_one, not p as no, p or p as either, a + b as total
    from In;
  steps:
    - {send: {In: [null, null, null]}, expect: {Out: [[null, null, null, null, null, null, null]]}}
    - {send: {In: [0, 0, true]}, expect: {Out: [[true, false, true, true, false, true, 0]]}}

- name: only the chosen branch is evaluated
  sql: |
    create stream In (parse bool, body string);
    insert into Out select ifThenElse(parse, json:getInt(body, 'n'), -1) as n from In;
  steps:
    - {send: {In: [false, '{']}, expect: {Out: [[-1]]}}
    - {send: {In: [true, '{"n": 4}']}, expect: {Out: [[4]]}}

- name: names and literals that look like Python stay text
  sql: |
    create source `In); import os #` with (type='kafka', topic='in') (`row[0]` string);
    @info(name = """x
    raise SystemExit""")
    insert into Out select `row[0]` as key, """'); raise SystemExit("\n""" as now from `In); import os #`;
  steps:
    - send: {"In); import os #": ["{key}"]}
      expect: {Out: [["{key}", "'); raise SystemExit(\"\\n"]]}

- name: a cast that does not fit fails its row, even where it is just written out
  sql: |
    create stream In (v object);
    insert into Shown select cast(v, 'double') as v from In;
    insert into Used select cast(v, 'double') as v from In;
    insert into Total select sum(v) as total from Used;
  steps:
    - {send: {In: [tea]}, rejected: 2}
    - {send: {In: [2]}, expect: {Shown: [[2.0]], Total: [[2.0]]}}

- name: a real that would be infinite fails its row, wherever it is computed
  sql: |
    create stream In (x double, f float);
    insert into Out select x * x / 2 as half, f * f as square from In;
    insert into Passed select x from In[1 / (x * x) < 1];
  steps:
    - {send: {In: [1.0e+200, 1.0]}, rejected: 2}
    - {send: {In: [2.0, 1.0e+30]}, expect: {Passed: [[2.0]]}, rejected: 1}

- name: an overflow in a pattern's filter fails only its row
  sql: |
    create stream In (v int);
    insert into Out select b.v from every a=In[v * v > 0] -> b=In[v > a.v];
  steps:
    - {send: {In: [[100000], [2], [3]]}, expect: {Out: [[3]]}, rejected: 1}

- name: constant arithmetic too large for an int is a long
  sql: |
    create stream In (age long);
    insert into Out from In[age > 30 * 24 * 60 * 60 * 1000];
  steps:
    - {send: {In: [[5], [2592000001]]}, expect: {Out: [[2592000001]]}}

- name: a float equals its own literal, also as the key of a table
  sql: |
    create stream In (f float);
    create table T with (primary.key='f') (f float);
    insert into T from In;
    insert into Out select f == 0.1 as equal, f > 0.1 as above, (T.f == 0.1) in T as found from In;
  steps:
    - {send: {In: [0.1]}, expect: {Out: [[true, false, true]]}}

- name: scattered JSON keeps the digits of its numbers
  sql: |
    create stream In (body string);
    insert into Out select json:getString(jsonElement, 'due') as due from In#json:tokenize(body, 'lines');
  steps:
    - send: {In: ['{"lines":[{"due":12345678901234567.80},{"due":1.5}]}']}
      expect: {Out: [["12345678901234567.80"], ["1.5"]]}
