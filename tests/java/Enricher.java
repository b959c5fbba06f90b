import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * A service that is unlike the examples: it has Kafka's own client, commits by the batch, and keeps
 * its effects in a file. Usage: Enricher place|enrich MISTAKE
 */
public class Enricher {
  static String mistake;

  public static void main(String[] args) throws IOException, InterruptedException {
    mistake = args[1];
    var settings = new Properties();
    settings.put("bootstrap.servers", System.getenv("KAFKA_BOOTSTRAP_SERVERS"));
    if (args[0].equals("place")) {
      place(settings);
    } else {
      enrich(settings);
    }
  }

  static void place(Properties settings) throws IOException, InterruptedException {
    settings.put("acks", mistake.equals("acks-1") ? "1" : "all");
    settings.put("enable.idempotence", !Set.of("acks-1", "no-idempotence").contains(mistake));
    var text = new StringSerializer();
    try (var producer = new KafkaProducer<>(settings, text, text);
        var sent = new PrintStream("sent.txt")) {
      long end = System.nanoTime() + Duration.ofSeconds(20).toNanos();
      for (int id = 0; System.nanoTime() < end; id++) {
        while (!send(producer, new ProducerRecord<>("orders", "{\"order\": {\"id\": " + id + "}}"))) {
          Thread.sleep(50);
        }
        sent.println(id);
        Thread.sleep(15);
      }
    }
  }

  static boolean send(KafkaProducer<String, String> producer, ProducerRecord<String, String> record)
      throws InterruptedException {
    try {
      producer.send(record).get();
      return true;
    } catch (ExecutionException failure) {
      return mistake.equals("ignored-errors");
    }
  }

  static void enrich(Properties settings) throws IOException, InterruptedException {
    settings.put("group.id", "enrichers");
    settings.put("auto.offset.reset", "earliest");
    settings.put("enable.auto.commit", false);
    var text = new StringDeserializer();
    try (var consumer = new KafkaConsumer<>(settings, text, text);
        var effects = new FileOutputStream("processed.txt", true)) {
      var done = new HashSet<>(Files.readAllLines(Path.of("processed.txt")));
      consumer.subscribe(List.of("orders"));
      while (true) {
        ConsumerRecords<String, String> records = consumer.poll(Duration.ofMillis(200));
        if (records.isEmpty()) continue;
        if (mistake.equals("early-commit")) commit(consumer);
        for (var record : records) {
          String id = record.value().replaceAll("\\D", "");
          if (mistake.equals("swallowed-exception") && id.endsWith("77")) continue;
          if (done.add(id) || mistake.equals("no-deduplication")) effects.write((id + "\n").getBytes());
        }
        if (!mistake.equals("early-commit")) commit(consumer);
      }
    }
  }

  static void commit(KafkaConsumer<String, String> consumer) {
    try {
      consumer.commitSync();
    } catch (KafkaException failure) {
      System.err.println("The next poll rejoins: " + failure);
    }
  }
}
