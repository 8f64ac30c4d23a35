- name: integer division and remainder go toward zero, and a zero divisor gives null
  sql: |
    create stream In (a int, b int);
    insert into Out select a / b as q, a % b as r, a / 2.0 as half, 7.5 % b as left from In;
  steps:
    - {send: {In: [-7, 2]}, expect: {Out: [[-3, -1, -3.5, 1.5]]}}
    - {send: {In: [7, -2]}, expect: {Out: [[-3, 1, 3.5, 1.5]]}}
    - {send: {In: [7, 0]}, expect: {Out: [[null, null, 3.5, null]]}}
    - {send: {In: [-2147483648, -1]}, expect: {Out: [[-2147483648, 0, -1073741824.0, 0.5]]}}

- name: int and long wrap, and a float is rounded after each step
  sql: |
    create stream In (i int, l long, f float);
    insert into Out select i + 1 as i, l * 2 as l, i + 1L as wide, f + 1 + 1 as f from In;
  steps:
    - send: {In: [2147483647, 9223372036854775807, 16777216.0]}
      expect: {Out: [[-2147483648, -2, 2147483648, 16777216.0]]}

- name: null is unequal to everything, and false as a condition
  sql: |
    create stream In (a int, b int, p bool);
    insert into Out
    select a == b as eq, a != b as ne, a < 1 as lt, a != 1 as not_one, not p as no, p or p as either, a + b as total
    from In;
  steps:
    - {send: {In: [null, null, null]}, expect: {Out: [[false, true, false, true, true, false, null]]}}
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

- name: a cast that does not fit passes only where it is just written out
  sql: |
    create stream In (v object);
    insert into Shown select cast(v, 'double') as v from In;
    insert into Used select cast(v, 'double') as v from In;
    insert into Total select sum(v) as total from Used;
  steps:
    - {send: {In: [tea]}, expect: {Shown: [[tea]]}, rejected: 1}
    - {send: {In: [2]}, expect: {Shown: [[2.0]], Total: [[2.0]]}}
