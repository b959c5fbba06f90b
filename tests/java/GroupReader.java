import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Prints the values that it reads as a member of a group, and leaves once there is any input.
 *
 * <p>Arguments: BOOTSTRAP TOPIC GROUP ASSIGNOR_CLASS
 */
public class GroupReader {
  public static void main(String[] args) throws IOException {
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", args[0],
            "group.id", args[2],
            "partition.assignment.strategy", args[3],
            "client.id", "java",
            "auto.offset.reset", "earliest",
            "heartbeat.interval.ms", 100,
            "fetch.max.wait.ms", 100);
    var text = new StringDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, text, text)) {
      consumer.subscribe(List.of(args[1]));
      while (System.in.available() == 0) {
        for (var record : consumer.poll(Duration.ofMillis(50))) {
          System.out.println(record.value());
        }
      }
    }
  }
}
