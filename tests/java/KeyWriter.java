import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.HexFormat;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Writes a record with the value "java" for each line of input, which is its key in hexadecimal.
 *
 * <p>Arguments: BOOTSTRAP TOPIC
 */
public class KeyWriter {
  public static void main(String[] args) {
    Map<String, Object> settings = Map.of("bootstrap.servers", args[0]);
    var bytes = new ByteArraySerializer();
    try (var producer = new KafkaProducer<>(settings, bytes, bytes)) {
      new BufferedReader(new InputStreamReader(System.in))
          .lines()
          .map(HexFormat.of()::parseHex)
          .forEach(key -> producer.send(new ProducerRecord<>(args[1], key, "java".getBytes())));
    }
  }
}
