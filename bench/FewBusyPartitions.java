import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * A group of one member reads a topic of which only the first few partitions get records. This is
 * Kafka's own consumer, so it uses fetch sessions where a broker offers them.
 *
 * <p>Each line of input, "BOOTSTRAP RECORDS_PER_SECOND SECONDS", is one run, so that a warm JVM
 * serves them all. It prints "measuring" after the lead-in, then the median and the p99, in ms,
 * from when a record was due until it was read, and "closed" once its clients have gone.
 *
 * <p>Arguments: TOPIC BUSY_PARTITIONS
 */
public record FewBusyPartitions(String topic, int busy, int rate) {
  static final int LEAD_IN_SECONDS = 2;
  static final int RECORD_BYTES = 1024;

  public static void main(String[] args) throws Exception {
    var input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      new FewBusyPartitions(args[0], Integer.parseInt(args[1]), Integer.parseInt(words[1]))
          .run(words[0], Double.parseDouble(words[2]));
      System.out.println("closed");
    }
  }

  void run(String bootstrap, double seconds) {
    Map<String, Object> reading =
        Map.of("bootstrap.servers", bootstrap, "group.id", UUID.randomUUID().toString());
    Map<String, Object> writing = Map.of("bootstrap.servers", bootstrap, "linger.ms", 0);
    var in = new ByteArrayDeserializer();
    var out = new ByteArraySerializer();
    try (var consumer = new KafkaConsumer<>(reading, in, in);
        var producer = new KafkaProducer<>(writing, out, out)) {
      consumer.subscribe(List.of(topic));
      for (int tries = 0; consumer.assignment().isEmpty(); tries++) {
        require(tries < 3000, "the group got no partitions");
        consumer.poll(Duration.ofMillis(20));
      }
      consumer.assignment().forEach(consumer::position); // It begins at the ends as of now.
      producer.partitionsFor(topic);

      int records = (int) (rate * (LEAD_IN_SECONDS + seconds));
      var written = CompletableFuture.runAsync(() -> write(producer, records));
      List<Double> millis = read(consumer, records);
      written.join();
      Collections.sort(millis);
      int count = millis.size();
      System.out.println(millis.get(count / 2) + " " + millis.get(count * 99 / 100));
    }
  }

  void write(KafkaProducer<byte[], byte[]> producer, int records) {
    long start = System.nanoTime();
    for (int number = 0; number < records; number++) {
      long due = start + number * 1_000_000_000L / rate;
      while (System.nanoTime() < due) {
        LockSupport.parkNanos(due - System.nanoTime());
      }
      byte[] value = ByteBuffer.allocate(RECORD_BYTES).putLong(due).array();
      producer.send(new ProducerRecord<>(topic, number % busy, null, value));
    }
  }

  List<Double> read(KafkaConsumer<byte[], byte[]> consumer, int records) {
    var millis = new ArrayList<Double>();
    int leadIn = rate * LEAD_IN_SECONDS;
    while (millis.size() < records) {
      var polled = consumer.poll(Duration.ofSeconds(60));
      long now = System.nanoTime();
      require(!polled.isEmpty(), "only " + millis.size() + " records came back");
      for (var record : polled) {
        millis.add((now - ByteBuffer.wrap(record.value()).getLong()) / 1e6);
        if (millis.size() == leadIn) {
          System.out.println("measuring");
        }
      }
    }
    return millis.subList(leadIn, records);
  }

  static void require(boolean condition, String otherwise) {
    if (!condition) {
      throw new AssertionError(otherwise);
    }
  }
}
