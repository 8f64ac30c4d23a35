- name: a periodic trigger fires at whole multiples of its interval
  sql: |
    define trigger Tick at every 1 sec;
    insert into Out select triggered_time from Tick;
  steps:
    - {at: 1500}
    - {at: 3000, expect: {Out: [[2000], [3000]]}}

- name: a start trigger fires once, not at each restart
  sql: |
    define trigger Boot at 'start';
    insert into Out select triggered_time from Boot;
  steps:
    - {at: 42, expect: {Out: [[42]]}}
    - {at: 43}

- name: a cron trigger follows UTC
  sql: |
    define trigger Noon at '0 0 12 * * ?';
    insert into Out select triggered_time from Noon;
  steps:
    - {at: 0}
    - {at: 86400000, expect: {Out: [[43200000]]}}
