- name: an update keeps a row's place, and an emptied table stores nothing
  sql: |
    create stream Put (id int, v string);
    create stream Drop (id int);
    create stream List (n int);
    @PrimaryKey('id') define table T (id int, v string);
    update or insert into T on T.id == id select id, v from Put;
    delete T on T.id <= id select id from Drop;
    insert into Out select id, v from List join T;
  steps:
    - {send: {Put: [[2, a], [1, b], [2, c]]}}
    - {send: {List: [0]}, expect: {Out: [[2, c], [1, b]]}}
    - {send: {Drop: [2]}, stored: 0}

- name: set can read the stored row
  sql: |
    create stream Pay (who string, amount long);
    create table Balance (who string, amount long);
    update or insert into Balance set Balance.amount = Balance.amount + amount on Balance.who == who
    select who, amount from Pay;
    insert into Out select b.amount from Pay as p join Balance as b on p.who == b.who;
  steps:
    - {send: {Pay: [x, 5]}, expect: {Out: [[5]]}}
    - {send: {Pay: [x, 7]}, expect: {Out: [[12]]}}

- name: an update that would repeat a unique value changes no row
  sql: |
    create stream Put (id int, mail string);
    create stream Shift (by int, least int);
    create stream List (n int);
    create table T (id int, mail string);
    create unique index by_id on table T (id);
    create unique index by_mail on table T (mail);
    insert into T select * from Put;
    update T set T.id = T.id + by on T.id >= least select by, least from Shift;
    insert into Out select id, mail from List join T;
  steps:
    - {send: {Put: [[1, a], [2, b], [3, c], [4, a]]}, rejected: 1}
    - {send: {Shift: [-1, 2]}, rejected: 1}
    - {send: {Shift: [1, 2]}}
    - {send: {List: [0]}, expect: {Out: [[1, a], [3, b], [4, c]]}}

- name: range and hash indexes follow updates and give rows in stored order
  sql: |
    create stream Put (id int, size double, kind string);
    create stream Range (low int, high int);
    create stream Kind (kind string);
    @PrimaryKey('id') @Index('size') define table T (id int, size double, kind string);
    update or insert into T on T.id == id select * from Put;
    insert into Out select id from Range join T on size > low and high >= size;
    insert into Out select id from Kind join T on T.kind == Kind.kind;
  steps:
    - send:
        Put: [[0, 9.0, a], [1, 8.0, b], [2, 7.0, a], [3, 6.0, b], [4, 5.0, b], [5, 4.0, b], [6, null, b], [7, 2.0, b], [8, 1.0, b]]
    - {send: {Range: [5, 8]}, expect: {Out: [[1], [2], [3]]}}
    - {send: {Range: [null, 8]}}
    - {send: {Kind: [a]}, expect: {Out: [[0], [2]]}}
    - {send: {Put: [[2, 0.0, b], [8, 5.5, a], [1, 8.0, a]]}}
    - {send: {Range: [5, 8]}, expect: {Out: [[1], [3], [8]]}}
    - {send: {Kind: [a]}, expect: {Out: [[0], [1], [8]]}}

- name: in asks whether any row satisfies the condition
  sql: |
    create stream Block (who string);
    create stream In (who string);
    create table Blocked (who string);
    insert into Blocked select who from Block;
    insert into Out select who from In[not ((Blocked.who == who) in Blocked)];
  steps:
    - {send: {Block: [x]}}
    - {send: {In: [[x], [z]]}, expect: {Out: [[z]]}}

- name: a row goes its time-to-live after it was last written
  sql: |
    create stream Put (id int);
    create stream List (n int);
    create table T with (ttl = '10 sec') (id int);
    update or insert into T on T.id == id select id from Put;
    insert into Out select id from List join T;
  steps:
    - {send: {Put: [[1], [2]]}}
    - {at: 5000, send: {Put: [1]}}
    - {at: 9999, send: {List: [0]}, expect: {Out: [[1], [2]]}}
    - {at: 10000, send: {List: [0]}, expect: {Out: [[1]]}}
    - {at: 15000, stored: 0}
