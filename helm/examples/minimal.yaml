# helm install demo helm --values helm/examples/minimal.yaml
kafka:
  brokers: kafka.messaging:9092
redis:
  url: redis://redis.messaging:6379

topologies:
  heat:
    sql: |
      CREATE STREAM Temperatures (roomNo string, celsius double);

      INSERT INTO HotRooms
      SELECT roomNo, avg(celsius) AS celsius
      FROM Temperatures WINDOW sliding_time(5 min)
      GROUP BY roomNo
      HAVING celsius > 30;
