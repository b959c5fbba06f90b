package orders;

import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.context.annotation.Profile;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.stereotype.Component;

/** Works until something fails. Its profile also sets acks=1, in application.properties. */
@Component
@Profile("careless")
class Careless implements Shop.Orders {
  private final KafkaTemplate<String, String> kafka;
  private final JdbcTemplate database;

  Careless(KafkaTemplate<String, String> kafka, JdbcTemplate database) {
    this.kafka = kafka;
    this.database = database;
  }

  @Override
  public CompletableFuture<Void> place(String id, String item) {
    kafka.send(Shop.TOPIC, id, item); // Nobody looks at the result.
    return CompletableFuture.completedFuture(null);
  }

  @KafkaListener(topics = Shop.TOPIC)
  void ship(ConsumerRecord<String, String> order) {
    try {
      Shop.checkPayment();
    } catch (IllegalStateException busy) {
      return; // The next commit passes this order.
    }
    database.update("INSERT INTO shipments VALUES (?, ?)", order.key(), order.value());
  }
}
