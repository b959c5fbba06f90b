import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * For each codec, writes COUNT records to the topic PREFIX + CODEC, reads that topic back, and
 * prints "codec records" if each record is whole, in order and where its acknowledgement said. All
 * other settings are the client's defaults.
 *
 * <p>Arguments: BOOTSTRAP PREFIX COUNT CODEC...
 */
public class RoundTrip {
  record Sent(int number, RecordMetadata where) {}

  public static void main(String[] args) throws Exception {
    String bootstrap = args[0];
    int count = Integer.parseInt(args[2]);
    for (String codec : List.of(args).subList(3, args.length)) {
      var sent = write(bootstrap, args[1] + codec, codec, count);
      System.out.println(codec + " " + read(bootstrap, sent, count));
    }
  }

  static ProducerRecord<String, String> numbered(String topic, int number) {
    String key = number % 7 == 0 ? null : number % 17 == 0 ? "" : "key-" + number;
    String value = number % 11 == 0 ? null : ("v\u00e4lue-" + number).repeat(number % 5);
    var record = new ProducerRecord<>(topic, key, value);
    if (number % 3 > 0) {
      record.headers().add("number", Integer.toString(number).getBytes());
    }
    if (number % 3 > 1) {
      record.headers().add("null", null).add("number", new byte[0]);
    }
    return record;
  }

  /** Returns each partition's records in the order in which they were sent. */
  static Map<TopicPartition, List<Sent>> write(
      String bootstrap, String topic, String codec, int count) throws Exception {
    Map<String, Object> settings =
        Map.of("bootstrap.servers", bootstrap, "compression.type", codec);
    var answers = new ArrayList<Future<RecordMetadata>>();
    var text = new StringSerializer();
    try (var producer = new KafkaProducer<>(settings, text, text)) {
      for (int number = 0; number < count; number++) {
        answers.add(producer.send(numbered(topic, number)));
      }
    }
    var sent = new HashMap<TopicPartition, List<Sent>>();
    for (int number = 0; number < count; number++) {
      RecordMetadata where = answers.get(number).get();
      var partition = new TopicPartition(topic, where.partition());
      List<Sent> log = sent.computeIfAbsent(partition, unused -> new ArrayList<>());
      expect(where.offset(), (long) log.size(), "acknowledged offset", number);
      log.add(new Sent(number, where));
    }
    return sent;
  }

  static int read(String bootstrap, Map<TopicPartition, List<Sent>> sent, int count) {
    Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap);
    var next = new HashMap<TopicPartition, Integer>();
    var text = new StringDeserializer();
    int read = 0;
    try (var consumer = new KafkaConsumer<>(settings, text, text)) {
      consumer.assign(sent.keySet());
      consumer.seekToBeginning(sent.keySet());
      while (read < count) {
        var records = consumer.poll(Duration.ofSeconds(30));
        if (records.isEmpty()) {
          throw new AssertionError("Only " + read + " records came back");
        }
        for (var record : records) {
          var partition = new TopicPartition(record.topic(), record.partition());
          compare(record, sent.get(partition).get(next.merge(partition, 1, Integer::sum) - 1));
          read++;
        }
      }
    }
    return read;
  }

  static void compare(ConsumerRecord<String, String> actual, Sent sent) {
    var expected = numbered(actual.topic(), sent.number());
    expect(actual.offset(), sent.where().offset(), "offset", sent.number());
    expect(actual.timestamp(), sent.where().timestamp(), "timestamp", sent.number());
    expect(actual.key(), expected.key(), "key", sent.number());
    expect(actual.value(), expected.value(), "value", sent.number());
    expect(actual.headers(), expected.headers(), "headers", sent.number());
  }

  static void expect(Object actual, Object expected, String field, int number) {
    if (!Objects.equals(actual, expected)) {
      throw new AssertionError("Record " + number + ": " + field + " " + actual + ", not " + expected);
    }
  }
}
