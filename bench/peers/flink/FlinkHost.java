import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.TableEnvironment;

/**
 * Runs one SQL job after another on the same cluster, so that compiled code stays warm.
 * A line of tab-separated arguments starts a job, and a line is printed when its last results are committed.
 */
public final class FlinkHost {
    public static void main(String[] unused) throws Exception {
        // A job's threads would keep the JVM alive, and the harness waiting.
        Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        var cluster = new MiniCluster(new MiniClusterConfiguration.Builder()
            .setConfiguration(clusterSettings()).setNumTaskManagers(1).setNumSlotsPerTaskManager(1).build());
        cluster.start();
        int port = cluster.getRestAddress().get().getPort();
        var commands = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = commands.readLine()) != null; ) {
            String[] job = line.split("\t", -1);
            String name = job[0], brokers = job[1], output = job[2], script = job[3], key = job[4], folder = job[5];

            var tables = TableEnvironment.create(jobSettings(port, folder));
            String[] statements = Files.readString(Path.of(script)).split(";\n");
            for (int number = 0; number < statements.length - 1; number++) {
                tables.executeSql(statements[number]);
            }
            Table result = tables.sqlQuery(statements[statements.length - 1]);
            List<String> keys = key.isEmpty() ? List.of() : List.of(key.split(" "));
            var id = result.executeInsert(sink(result, keys, name, brokers, output)).getJobClient().get().getJobID();
            // The job's own client polls, and would see the end up to two seconds late.
            cluster.requestJobResult(id).get().toJobExecutionResult(FlinkHost.class.getClassLoader());
            System.out.println("finished");
        }
        cluster.close();
    }

    private static Configuration clusterSettings() {
        var settings = new Configuration();
        settings.setString("rest.address", "127.0.0.1");
        settings.setString("rest.bind-port", "0");
        settings.setString("rest.bind-address", "127.0.0.1");
        settings.setString("jobmanager.bind-host", "127.0.0.1");
        settings.setString("taskmanager.bind-host", "127.0.0.1");
        settings.setString("taskmanager.memory.managed.size", "512m");
        // The JVM is frozen between jobs.
        settings.setString("heartbeat.timeout", "1 h");
        settings.setString("pekko.ask.timeout", "1 h");
        return settings;
    }

    private static Configuration jobSettings(int port, String folder) {
        var settings = new Configuration();
        settings.setString("execution.target", "remote");
        settings.setString("rest.address", "127.0.0.1");
        settings.setString("rest.port", String.valueOf(port));
        settings.setString("parallelism.default", "1");
        settings.setString("restart-strategy.type", "none");
        settings.setString("pipeline.object-reuse", "true");
        settings.setString("state.backend.type", "hashmap");
        settings.setString("execution.checkpointing.mode", "EXACTLY_ONCE");
        settings.setString("execution.checkpointing.interval", "10 s");
        settings.setString("execution.checkpointing.dir", Path.of(folder).toUri().toString());
        settings.setString("table.local-time-zone", "UTC");
        settings.setString("table.exec.mini-batch.enabled", "true");
        settings.setString("table.exec.mini-batch.allow-latency", "2 s");
        settings.setString("table.exec.mini-batch.size", "50000");
        return settings;
    }

    /** Rows that change go to an upsert topic. As in Headrace, a key's changes are merged and records are batched. */
    private static TableDescriptor sink(Table result, List<String> keys, String name, String brokers, String output) {
        var schema = Schema.newBuilder();
        for (var column : result.getResolvedSchema().getColumns()) {
            var type = column.getDataType();
            schema.column(column.getName(), (keys.contains(column.getName()) ? type.notNull() : type).toString()
                .replace(" *ROWTIME*", ""));
        }
        var sink = keys.isEmpty()
            ? TableDescriptor.forConnector("kafka").schema(schema.build())
            : TableDescriptor.forConnector("upsert-kafka").schema(schema.primaryKey(keys).build())
                .option("key.format", "json")
                .option("sink.buffer-flush.max-rows", "50000")
                .option("sink.buffer-flush.interval", "2 s");
        return sink
            .option("topic", output)
            .option("properties.bootstrap.servers", brokers)
            .option("properties.transaction.timeout.ms", "600000")
            .option("properties.batch.size", "1000000")
            .option("properties.linger.ms", "20")
            .option("value.format", "json")
            .option("value.json.timestamp-format.standard", "ISO-8601")
            .option("sink.delivery-guarantee", "exactly-once")
            .option("sink.transactional-id-prefix", name)
            .build();
    }
}
