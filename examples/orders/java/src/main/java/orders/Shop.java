package orders;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;

/** What both versions of the order service share. Usage: place | ship | export */
@SpringBootApplication
public class Shop {
  static final String TOPIC = "orders";
  private static final int ORDERS = 4000;
  private static final long NANOS_BETWEEN_ORDERS = 5_000_000;

  interface Orders {
    /** Completes when the customer may be told that the order is accepted. */
    CompletableFuture<Void> place(String id, String item);
  }

  public static void main(String[] args) throws IOException {
    String command = args[0];
    ConfigurableApplicationContext context =
        SpringApplication.run(
            Shop.class, "--spring.kafka.listener.auto-startup=" + command.equals("ship"));
    if (command.equals("ship")) {
      return; // The listener runs until SIGTERM.
    }
    JdbcTemplate database = context.getBean(JdbcTemplate.class);
    if (command.equals("place")) {
      place(context.getBean(Orders.class), database);
    } else {
      export(database, "accepted", "sent.txt");
      export(database, "shipments", "processed.txt");
    }
    context.close();
  }

  /** Fails now and then, as another company's service does. */
  static void checkPayment() {
    if (ThreadLocalRandom.current().nextInt(200) == 0) {
      throw new IllegalStateException("The payment provider is busy.");
    }
  }

  private static void place(Orders orders, JdbcTemplate database) {
    List<CompletableFuture<Void>> placings = new ArrayList<>();
    for (int number = 0; number < ORDERS; number++) {
      String id = "order-" + number;
      placings.add(
          orders
              .place(id, "pears")
              .thenRunAsync(() -> database.update("INSERT INTO accepted VALUES (?)", id)));
      LockSupport.parkNanos(NANOS_BETWEEN_ORDERS);
    }
    placings.forEach(CompletableFuture::join);
  }

  private static void export(JdbcTemplate database, String table, String file) throws IOException {
    Files.write(
        Path.of(System.getenv().getOrDefault("SHOP_DIR", "."), file),
        database.queryForList("SELECT order_id FROM " + table, String.class));
  }
}
