import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Copies each record of one topic to the same partition of another, in upper case and exactly once,
 * until it is killed. Prints a line for each commit. Any failure ends it.
 *
 * <p>Usage: Transform BOOTSTRAP FROM TO NAME, where NAME is the group and the transactional id.
 */
public final class Transform {
  public static void main(String[] args) {
    Map<String, Object> reading = new HashMap<>();
    reading.put("bootstrap.servers", args[0]);
    reading.put("group.id", args[3]);
    reading.put("group.instance.id", args[3]);
    reading.put("isolation.level", "read_committed");
    reading.put("enable.auto.commit", false);
    reading.put("auto.offset.reset", "earliest");
    reading.put("max.poll.records", 5);
    Map<String, Object> writing = Map.of("bootstrap.servers", args[0], "transactional.id", args[3]);

    try (var producer =
            new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer());
        var consumer =
            new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer())) {
      producer.initTransactions();
      consumer.subscribe(List.of(args[1]));
      while (true) {
        ConsumerRecords<String, String> records = consumer.poll(Duration.ofSeconds(1));
        if (records.isEmpty()) continue;
        producer.beginTransaction();
        for (ConsumerRecord<String, String> record : records) {
          String result = record.value().toUpperCase();
          producer.send(new ProducerRecord<>(args[2], record.partition(), null, result));
        }
        producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
        producer.commitTransaction();
        System.out.println(records.count());
      }
    }
  }
}
