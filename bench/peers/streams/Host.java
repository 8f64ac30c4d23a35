import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.util.Properties;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;

/**
 * Runs one job after another in the same JVM, so that compiled code stays warm.
 * A line of tab-separated arguments starts a job, and the next line closes it.
 */
public final class Host {
    public static void main(String[] unused) throws IOException {
        var commands = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = commands.readLine()) != null; ) {
            String[] job = line.split("\t", -1);
            String workload = job[0], name = job[1], brokers = job[2], prefix = job[3], output = job[4];
            String commitMs = job[5], folder = job[6];

            var settings = new Properties();
            settings.put(StreamsConfig.APPLICATION_ID_CONFIG, name);
            settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, brokers);
            settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
            settings.put(StreamsConfig.STATE_DIR_CONFIG, folder);
            if (!commitMs.isEmpty()) {
                settings.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, commitMs);
            }
            try (var streams = new KafkaStreams(new Pipelines(prefix, output).build(workload), settings)) {
                streams.setUncaughtExceptionHandler(error -> {
                    error.printStackTrace();
                    Runtime.getRuntime().halt(1);
                    return null;
                });
                streams.start();
                commands.readLine();
            }
            System.out.println("closed");
        }
    }
}
