- name: a row that fails is in no aggregate, neither as it enters nor as it leaves
  sql: |
    create stream In (body string, v int);
    insert into Out select json:getInt(body, 'id') as id, count() as n, sum(v) as total from In#window.length(2);
  steps:
    - {send: {In: ['{"id": 1}', 1]}, expect: {Out: [[1, 1, 1]]}}
    - {send: {In: ['{', 10]}, rejected: 1}
    - {send: {In: ['{"id": 3}', 100]}, expect: {Out: [[3, 1, 100]]}}
    - {send: {In: ['{"id": 4}', 1000]}, expect: {Out: [[4, 2, 1100]]}}

- name: the rest of a chunk goes on when its last row fails
  sql: |
    create stream In (body string);
    insert into Sum select json:getInt(body, 'n') as latest, count() as n from In#window.batch();
    insert into Big select body from In[json:getInt(body, 'n') > 1];
  steps:
    - send: {In: [['{"n": 1}'], ['{"n": 2}'], ['{']]}
      expect: {Sum: [[2, 2]], Big: [['{"n": 2}']]}
      rejected: 2

- name: a fault stream gets the failed row with its own fields only
  sql: |
    @OnError(action='stream') define stream In (id int, bodies string);
    insert into Out select json:getInt(token, 'n') as n from In#str:tokenize(bodies, ';');
    insert into Failed select id, bodies, not (_error is null) as explained from !In;
  steps:
    - {send: {In: [7, '{"n": 1};{']}, expect: {Out: [[1]], Failed: [[7, '{"n": 1};{', true]]}}

- name: a duplicate primary key goes to the fault stream of the query's input
  sql: |
    @OnError(action='stream') define stream In (id int, note string);
    @PrimaryKey('id') define table Seen (id int);
    insert into Seen select id from In;
    insert into Repeats select note from !In;
  steps:
    - {send: {In: [[1, first], [1, second], [2, third]]}, expect: {Repeats: [[second]]}}

- name: a cycle that ends runs depth first
  sql: |
    create source In with (type='kafka') (n int);
    insert into Down select n from In;
    insert into Down select n - 1 as n from Down[n > 0];
  steps:
    - {send: {In: [2]}, expect: {Down: [[2], [1], [0]]}}

- name: a cycle that does not end fails its row, and the next row runs
  sql: |
    create source In with (type='kafka') (n int);
    insert into Loop select n from In;
    insert into Loop select n from Loop[n > 0];
    insert into Out select n from Loop[n == 0];
  steps:
    - {send: {In: [1]}, rejected: 1}
    - {send: {In: [0]}, expect: {Out: [[0]]}}
