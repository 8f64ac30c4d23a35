import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.Parser;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** JSON through Jackson's data binding, and bare Avro and Protobuf records. */
final class Codecs {
    private static final ObjectMapper MAPPER = new ObjectMapper();

    static <T> Serde<T> json(Class<T> type) {
        var reader = MAPPER.readerFor(type);
        var writer = MAPPER.writerFor(type);
        return Serdes.serdeFrom(
            (topic, value) -> {
                try {
                    return value == null ? null : writer.writeValueAsBytes(value);
                } catch (IOException error) {
                    throw new UncheckedIOException(error);
                }
            },
            (topic, bytes) -> {
                try {
                    return bytes == null ? null : reader.readValue(bytes);
                } catch (IOException error) {
                    throw new UncheckedIOException(error);
                }
            });
    }

    static <T> Serde<T> protobuf(Parser<T> parser) {
        return Serdes.serdeFrom(
            (topic, value) -> {
                throw new UnsupportedOperationException("Protobuf is only read");
            },
            (topic, bytes) -> {
                try {
                    return parser.parseFrom(bytes);
                } catch (IOException error) {
                    throw new UncheckedIOException(error);
                }
            });
    }

    static Serde<GenericRecord> avro(String schema) {
        var reader = new GenericDatumReader<GenericRecord>(new Schema.Parser().parse(schema));
        reader.getData().setFastReaderEnabled(true);
        return Serdes.serdeFrom(
            (topic, value) -> {
                throw new UnsupportedOperationException("Avro is only read");
            },
            new Deserializer<GenericRecord>() {
                private BinaryDecoder decoder;

                @Override
                public GenericRecord deserialize(String topic, byte[] bytes) {
                    decoder = DecoderFactory.get().binaryDecoder(bytes, decoder);
                    try {
                        return reader.read(null, decoder);
                    } catch (IOException error) {
                        throw new UncheckedIOException(error);
                    }
                }
            });
    }
}
