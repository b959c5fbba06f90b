package orders;

import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Profile;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.backoff.FixedBackOff;

/** Neither loses an order nor ships one twice. */
@Component
@Profile("careful")
class Careful implements Shop.Orders {
  private final KafkaTemplate<String, String> kafka;
  private final JdbcTemplate database;
  private final TransactionTemplate transaction;

  Careful(
      KafkaTemplate<String, String> kafka, JdbcTemplate database, TransactionTemplate transaction) {
    this.kafka = kafka;
    this.database = database;
    this.transaction = transaction;
  }

  // The client's defaults are acks=all and idempotence. What it gives up on is sent again.
  @Override
  public CompletableFuture<Void> place(String id, String item) {
    return kafka
        .send(Shop.TOPIC, id, item)
        .thenRun(() -> {})
        .exceptionallyComposeAsync(error -> place(id, item));
  }

  // The container commits after this returns. The mark and the effect are one transaction, so a
  // repeat finds both or neither.
  @KafkaListener(topics = Shop.TOPIC)
  void ship(ConsumerRecord<String, String> order) {
    Shop.checkPayment();
    transaction.executeWithoutResult(
        status -> {
          if (database.update("INSERT OR IGNORE INTO handled VALUES (?)", order.key()) == 1) {
            database.update("INSERT INTO shipments VALUES (?, ?)", order.key(), order.value());
          }
        });
  }

  // Spring's own handler gives up on a record after ten tries, and commits past it.
  @Bean
  static DefaultErrorHandler retryForEver() {
    return new DefaultErrorHandler(new FixedBackOff(0, FixedBackOff.UNLIMITED_ATTEMPTS));
  }
}
