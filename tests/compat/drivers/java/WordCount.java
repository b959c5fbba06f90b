import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;

/**
 * A Kafka Streams application that writes a word's new count each time that it reads the word.
 *
 * <p>Arguments: BOOTSTRAP APPLICATION_ID STATE_DIR INPUT OUTPUT
 */
public final class WordCount {
  public static void main(String[] args) {
    var builder = new StreamsBuilder();
    builder
        .<String, String>stream(args[3])
        .groupBy((key, word) -> word) // Through a repartition topic.
        .count()
        .toStream()
        .mapValues(count -> count.toString())
        .to(args[4]);

    var settings =
        Map.of(
            "bootstrap.servers", args[0],
            "application.id", args[1],
            "state.dir", args[2],
            "processing.guarantee", "exactly_once_v2",
            "default.key.serde", Serdes.StringSerde.class,
            "default.value.serde", Serdes.StringSerde.class,
            // Without a cache every count is written, so a repeat cannot hide a loss.
            "statestore.cache.max.bytes", 0,
            // A restart takes over at once, instead of waiting for the old session to end.
            "group.instance.id", "only");
    new KafkaStreams(builder.build(), new StreamsConfig(settings)).start();
  }
}
