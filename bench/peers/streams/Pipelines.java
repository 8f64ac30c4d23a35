import com.fasterxml.jackson.annotation.JsonIgnoreProperties;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.StringJoiner;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;
import org.apache.kafka.streams.processor.api.FixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** The workloads in Kafka Streams. State is in RocksDB, behind the record cache and with a changelog. */
final class Pipelines {
    record Login(String userID, boolean succeeded) {}
    record Outcome(String userID, String outcome) {}
    record Alert(String userID, int failures) {}
    record Climate(String roomNo, Double celsius, Double percent) {}
    record Room(Double celsius, long celsiusMs, Double percent, long percentMs) {}
    record StockEvent(String product, String depot, int units, long enquiryID) {}
    record Availability(long enquiryID, int depots, long onHand) {}
    record Reading(String meter, int watts) {}
    record Total(String meter, long readings, long total, int peak) {}
    record Line(String product, int units, int cents) {}
    record Cart(List<Line> lines) {}
    record Purchase(String purchaseID, Cart cart) {}
    record Invoice(String purchaseID, String products, long total) {}
    record OrderRow(long id, int customer_id, byte[] amount, String status, String created_at) {}
    record Order(int customer, BigDecimal amount, String status, long createdMs) {}
    @JsonIgnoreProperties(ignoreUnknown = true)
    record Change(OrderRow after) {}
    record Enquiry(long enquiryID, long id) {}
    record Answer(long enquiryID, String status, BigDecimal amount) {}
    static final class Depots extends HashMap<String, Integer> {}

    /** Gives the record's result, or null for none. */
    interface Step<V, S, R> {
        R apply(FixedKeyRecord<String, V> record, KeyValueStore<String, S> store);
    }

    private static final long FRESH_MS = 120_000;

    private final StreamsBuilder builder = new StreamsBuilder();
    private final String prefix;
    private final String output;

    Pipelines(String prefix, String output) {
        this.prefix = prefix;
        this.output = output;
    }

    Topology build(String workload) {
        switch (workload) {
            case "logins" -> alerts(read("Logins", Login.class));
            case "map" -> write(Outcome.class, read("Logins", Login.class)
                .mapValues(login -> new Outcome(login.userID, login.succeeded ? "accepted" : "refused")));
            case "unkeyed" -> alerts(read("Logins", Login.class)
                .selectKey((none, login) -> login.userID)
                .repartition(Repartitioned.with(Serdes.String(), Codecs.json(Login.class))));
            case "avro" -> alerts(builder
                .stream(prefix + "Logins", Consumed.with(Serdes.String(), Codecs.avro(System.getenv("SCHEMA"))))
                .mapValues(login -> new Login(login.get("userID").toString(), (Boolean) login.get("succeeded"))));
            case "protobuf" -> alerts(builder
                .stream(prefix + "Logins", Consumed.with(Serdes.String(), Codecs.protobuf(Messages.Login.parser())))
                .mapValues(login -> new Login(login.getUserID(), login.getSucceeded())));
            case "debezium" -> debezium();
            case "rooms" -> rooms();
            case "result-set" -> resultSet();
            case "tumbling" -> tumbling();
            case "scatter-gather" -> write(Invoice.class, read("Purchases", Purchase.class).mapValues(Pipelines::bill));
            default -> throw new IllegalArgumentException(workload);
        }
        return builder.build();
    }

    private void alerts(KStream<String, Login> logins) {
        write(Alert.class, stateful(logins, Serdes.Integer(), (record, store) -> {
            Integer before = record.value().succeeded ? null : store.get(record.key());
            int failures = record.value().succeeded ? 0 : before == null ? 1 : before + 1;
            store.put(record.key(), failures);
            return failures >= 3 ? new Alert(record.value().userID, 3) : null;
        }));
    }

    // A windowed join would pair every reading, and a join of tables would skip rows and never let one go stale.
    private void rooms() {
        var readings = read("Temperatures", Climate.class).merge(read("Humidities", Climate.class));
        write(Climate.class, stateful(readings, Codecs.json(Room.class), (record, store) -> {
            Climate reading = record.value();
            Room old = store.get(record.key());
            old = old == null ? new Room(null, 0, null, 0) : old;
            Room room = reading.celsius != null
                ? new Room(reading.celsius, record.timestamp(), old.percent, old.percentMs)
                : new Room(old.celsius, old.celsiusMs, reading.percent, record.timestamp());
            store.put(record.key(), room);
            boolean fresh = Math.abs(room.celsiusMs - room.percentMs) < FRESH_MS;
            return fresh ? new Climate(reading.roomNo, room.celsius, room.percent) : null;
        }));
    }

    private void resultSet() {
        var events = read("StockCounts", StockEvent.class).merge(read("Enquiries", StockEvent.class));
        write(Availability.class, stateful(events, Codecs.json(Depots.class), (record, store) -> {
            StockEvent event = record.value();
            Depots depots = store.get(record.key());
            if (event.depot != null) {
                depots = depots == null ? new Depots() : depots;
                depots.put(event.depot, event.units);
                store.put(record.key(), depots);
                return null;
            }
            if (depots == null) {
                return null;
            }
            long onHand = 0;
            for (int units : depots.values()) {
                onHand += units;
            }
            return new Availability(event.enquiryID, depots.size(), onHand);
        }));
    }

    private void debezium() {
        var orders = read("Orders", Change.class)
            .mapValues(change -> change.after == null ? null : order(change.after))
            .toTable(Materialized.with(Serdes.String(), Codecs.json(Order.class)));
        write(Answer.class, read("Enquiries", Enquiry.class)
            .join(orders, (enquiry, order) -> new Answer(enquiry.enquiryID, order.status, order.amount)));
    }

    private static Order order(OrderRow row) {
        var amount = new BigDecimal(new BigInteger(row.amount), 2);
        return new Order(row.customer_id, amount, row.status, Instant.parse(row.created_at).toEpochMilli());
    }

    private void tumbling() {
        write(Total.class, read("Readings", Reading.class)
            .groupByKey()
            .windowedBy(TimeWindows.ofSizeWithNoGrace(Duration.ofSeconds(10)))
            .aggregate(
                () -> new Total(null, 0, 0, 0),
                (meter, reading, sum) ->
                    new Total(meter, sum.readings + 1, sum.total + reading.watts, Math.max(sum.peak, reading.watts)),
                Materialized.with(Serdes.String(), Codecs.json(Total.class)))
            .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
            .toStream()
            .map((window, total) -> KeyValue.pair(window.key(), total)));
    }

    private static Invoice bill(Purchase purchase) {
        var products = new StringJoiner(",");
        long total = 0;
        for (Line line : purchase.cart.lines) {
            products.add(line.product);
            total += line.units * line.cents * (line.units >= 10 ? 3 : 4) / 4;
        }
        return new Invoice(purchase.purchaseID, products.toString(), total);
    }

    private <V> KStream<String, V> read(String stream, Class<V> type) {
        return builder.stream(prefix + stream, Consumed.with(Serdes.String(), Codecs.json(type)));
    }

    private <V> void write(Class<V> type, KStream<String, V> results) {
        results.to(output, Produced.with(Serdes.String(), Codecs.json(type)));
    }

    private <V, S, R> KStream<String, R> stateful(KStream<String, V> input, Serde<S> state, Step<V, S, R> step) {
        var rocksDb = Stores.persistentKeyValueStore("state");
        builder.addStateStore(Stores.keyValueStoreBuilder(rocksDb, Serdes.String(), state).withCachingEnabled());
        return input.processValues(() -> new FixedKeyProcessor<String, V, R>() {
            private FixedKeyProcessorContext<String, R> context;
            private KeyValueStore<String, S> store;

            @Override
            public void init(FixedKeyProcessorContext<String, R> context) {
                this.context = context;
                this.store = context.getStateStore("state");
            }

            @Override
            public void process(FixedKeyRecord<String, V> record) {
                R result = step.apply(record, store);
                if (result != null) {
                    context.forward(record.withValue(result));
                }
            }
        }, "state");
    }
}
