import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Writes 0, 1, 2... to a topic's partitions in turn, about one a millisecond, until standard input
 * ends. Prints "number partition offset nanoseconds" for each acknowledgement, and exits with
 * status 1 at the first failure. The producer's defaults are acks=all and idempotence.
 *
 * <p>Arguments: BOOTSTRAP TOPIC PARTITIONS [KEY=VALUE]...
 */
public class NumberWriter {
  public static void main(String[] args) throws InterruptedException {
    var settings = new Properties();
    settings.put("bootstrap.servers", args[0]);
    String topic = args[1];
    int partitions = Integer.parseInt(args[2]);
    for (int i = 3; i < args.length; i++) {
      String[] pair = args[i].split("=", 2);
      settings.put(pair[0], pair[1]);
    }

    var input = new Thread(NumberWriter::awaitEndOfInput);
    input.setDaemon(true);
    input.start();
    var text = new StringSerializer();
    try (var producer = new KafkaProducer<>(settings, text, text)) {
      for (int number = 0; input.isAlive(); number++) {
        send(producer, new ProducerRecord<>(topic, number % partitions, null, "" + number));
        Thread.sleep(1);
      }
    }
  }

  static void send(KafkaProducer<String, String> producer, ProducerRecord<String, String> record) {
    producer.send(record, (where, failure) -> {
      if (failure != null) {
        System.err.println("Record " + record.value() + " failed: " + failure);
        Runtime.getRuntime().halt(1);
      }
      System.out.println(
          record.value() + " " + where.partition() + " " + where.offset() + " " + System.nanoTime());
    });
  }

  static void awaitEndOfInput() {
    try {
      System.in.readAllBytes();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
