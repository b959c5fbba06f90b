import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.Scanner;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.apache.kafka.common.message.RequestHeaderData;
import org.apache.kafka.common.message.ResponseHeaderData;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.ByteBufferAccessor;
import org.apache.kafka.common.protocol.Message;
import org.apache.kafka.common.protocol.ObjectSerializationCache;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.SimpleRecord;
import org.apache.kafka.common.utils.Utils;

/**
 * The Java half of test_codec.py: Kafka's own client encodes, and says what it meant. It answers
 * each line of its input with lines of JSON, in which all bytes and text are hex.
 *
 * <pre>
 * messages KEY VERSION   seeded requests and responses
 * build CODEC            a seeded batch
 * read HEX               the contents of that batch
 * </pre>
 */
public final class CodecCheck {
  private static final JsonNodeFactory JSON = JsonNodeFactory.instance;
  private static final ObjectMapper SCHEMAS =
      new ObjectMapper().enable(JsonParser.Feature.ALLOW_COMMENTS);
  private static final HexFormat HEX = HexFormat.of();
  private static final int MIXED_SAMPLES = 12;

  private enum Fill { FULL, NULLS, EMPTY, MIXED }

  /** One value, as Kafka's JSON converters take it and as the test expects to see it decoded. */
  private record Value(JsonNode given, JsonNode expected) {
    Value(JsonNode both) {
      this(both, both);
    }
  }

  /** Makes up the values of one message from the schema in Kafka's jar. */
  private record Filler(JsonNode schema, short version, Fill fill, Random random) {
    /** Expected fields fall into those that are sent, unsent tags, and defaults of absent ones. */
    Value struct(JsonNode fields) {
      ObjectNode given = JSON.objectNode();
      ObjectNode expected = JSON.objectNode();
      ObjectNode sent = expected.putObject("sent");
      ArrayNode unset = expected.putArray("unset");
      ObjectNode defaults = expected.putObject("defaults");
      for (JsonNode field : fields) {
        String name = field.get("name").asText();
        boolean present = inVersions(field.path("versions"));
        if (field.has("tag") && (!present || chooses(Fill.EMPTY))) {
          unset.add(name);
        } else if (present) {
          Value value = field(field);
          given.set(Character.toLowerCase(name.charAt(0)) + name.substring(1), value.given());
          sent.set(name, value.expected());
        } else if (field.has("default")) {
          defaults.put(name, field.get("default").asText());
        }
      }
      return new Value(given, expected);
    }

    private Value field(JsonNode field) {
      String type = field.get("type").asText();
      // Highwater reads null records as empty ones, so they would not come back the same.
      boolean nullable = inVersions(field.path("nullableVersions")) && !type.equals("records");
      if (nullable && chooses(Fill.NULLS)) return new Value(JSON.nullNode());
      if (!type.startsWith("[]")) return single(field, type);

      ArrayNode given = JSON.arrayNode();
      ArrayNode expected = JSON.arrayNode();
      for (int left = chooses(Fill.EMPTY) ? 0 : 1 + random.nextInt(2); left > 0; left--) {
        Value element = single(field, type.substring(2));
        given.add(element.given());
        expected.add(element.expected());
      }
      return new Value(given, expected);
    }

    private Value single(JsonNode field, String type) {
      return switch (type) {
        case "bool" -> new Value(JSON.booleanNode(
            fill == Fill.FULL ? !field.path("default").asBoolean() : random.nextBoolean()));
        case "int8" -> new Value(JSON.numberNode((int) (byte) random.nextInt()));
        case "int16" -> new Value(JSON.numberNode((int) (short) random.nextInt()));
        case "uint16" -> new Value(JSON.numberNode(random.nextInt(1 << 16)));
        case "int32" -> new Value(JSON.numberNode(random.nextInt()));
        case "int64" -> new Value(JSON.numberNode(random.nextLong()));
        case "float64" -> {
          double number = random.nextDouble();
          yield new Value(JSON.numberNode(number), JSON.numberNode(Double.doubleToLongBits(number)));
        }
        case "uuid" -> {
          long high = random.nextLong();
          long low = random.nextLong();
          yield new Value(JSON.textNode(new Uuid(high, low).toString()),
              JSON.textNode(HEX.toHexDigits(high) + HEX.toHexDigits(low)));
        }
        case "string" -> {
          StringBuilder text = new StringBuilder();
          random.ints(length(), 0x20, 0x100).forEach(text::appendCodePoint);
          yield new Value(JSON.textNode(text.toString()), hex(utf8(text.toString())));
        }
        case "bytes", "records" -> {
          byte[] bytes = new byte[length()];
          random.nextBytes(bytes);
          yield new Value(JSON.binaryNode(bytes), hex(bytes));
        }
        default -> struct(field.has("fields") ? field.get("fields") : commonStruct(type));
      };
    }

    private JsonNode commonStruct(String name) {
      for (JsonNode common : schema.path("commonStructs")) {
        if (common.get("name").asText().equals(name)) return common.get("fields");
      }
      throw new IllegalArgumentException("unknown type " + name);
    }

    /** Now and then long enough for a varint of two bytes. */
    private int length() {
      return chooses(Fill.EMPTY) ? 0 : random.nextInt(20) == 0 ? 130 : 3 + random.nextInt(4);
    }

    private boolean chooses(Fill wanted) {
      return fill == wanted || (fill == Fill.MIXED && random.nextInt(5) == 0);
    }

    private boolean inVersions(JsonNode range) {
      String text = range.asText("none");
      if (text.equals("none")) return false;
      String[] ends = text.replace("+", "-" + Short.MAX_VALUE).split("-");
      return Short.parseShort(ends[0]) <= version
          && version <= Short.parseShort(ends[ends.length - 1]);
    }
  }

  public static void main(String[] arguments) throws Exception {
    Scanner input = new Scanner(System.in, StandardCharsets.UTF_8);
    while (input.hasNext()) {
      switch (input.next()) {
        case "messages" -> messages(ApiKeys.forId(input.nextInt()), input.nextShort());
        case "build" -> describe(build(input.next()));
        case "read" -> describe(
            MemoryRecords.readableRecords(ByteBuffer.wrap(HEX.parseHex(input.next()))));
        default -> throw new IllegalArgumentException("unknown command");
      }
    }
  }

  private static void messages(ApiKeys api, short version) throws Exception {
    Random random = new Random(api.id * 1000L + version);
    for (String kind : List.of("Request", "Response")) {
      String type = api.name + kind;
      JsonNode schema =
          SCHEMAS.readTree(ApiKeys.class.getResource("/common/message/" + type + ".json"));
      var converter = Class.forName("org.apache.kafka.common.message." + type + "DataJsonConverter")
          .getMethod("read", JsonNode.class, short.class);
      for (int sample = 0; sample < Fill.MIXED.ordinal() + MIXED_SAMPLES; sample++) {
        Fill fill = Fill.values()[Math.min(sample, Fill.MIXED.ordinal())];
        Value value = new Filler(schema, version, fill, random).struct(schema.get("fields"));
        String header = kind.equals("Request")
            ? encode(new RequestHeaderData().setRequestApiKey(api.id).setRequestApiVersion(version)
                .setCorrelationId(random.nextInt()).setClientId(fill == Fill.NULLS ? null : "check"),
                api.requestHeaderVersion(version))
            : encode(new ResponseHeaderData().setCorrelationId(random.nextInt()),
                api.responseHeaderVersion(version));
        String body = encode((Message) converter.invoke(null, value.given(), version), version);
        System.out.println(JSON.objectNode().put("name", api.name).put("kind", kind)
            .put("key", api.id).put("version", version).put("frame", header + body)
            .set("fields", value.expected()));
      }
    }
  }

  private static String encode(Message message, short version) {
    ObjectSerializationCache cache = new ObjectSerializationCache();
    ByteBuffer buffer = ByteBuffer.allocate(message.size(cache, version));
    message.write(new ByteBufferAccessor(buffer), cache, version);
    return HEX.formatHex(buffer.array());
  }

  /** Large enough for several blocks in every codec. */
  private static MemoryRecords build(String codec) {
    Random random = new Random(1);
    SimpleRecord[] records = new SimpleRecord[60];
    for (int i = 0; i < records.length; i++) {
      Header[] headers = {new RecordHeader("n\u00e4me", utf8("#" + i)), new RecordHeader("", null)};
      records[i] = new SimpleRecord(1_700_000_000_000L + random.nextInt(100_000),
          i % 3 == 0 ? null : utf8("key-" + i),
          i % 7 == 0 ? null : utf8((random.nextInt() + " ").repeat(i * 5 - 5)),
          i % 2 == 0 ? headers : new Header[0]);
    }
    return MemoryRecords.withIdempotentRecords(
        Compression.of(codec).build(), 7_000_000_000L, (short) 3, 41, records);
  }

  private static void describe(MemoryRecords whole) {
    var batch = whole.batches().iterator().next();
    batch.ensureValid();
    ObjectNode line = JSON.objectNode().put("codec", batch.compressionType().name);
    line.set("bytes", hex(whole.buffer()));
    line.putArray("header").add(batch.producerId()).add(batch.producerEpoch())
        .add(batch.baseSequence()).add(batch.lastSequence()).add(batch.maxTimestamp());
    ArrayNode records = line.putArray("records");
    for (var record : batch) {
      ArrayNode headers = records.addArray().add(record.offset()).add(record.timestamp())
          .add(hex(record.key())).add(hex(record.value())).addArray();
      for (Header header : record.headers()) {
        headers.addArray().add(hex(utf8(header.key()))).add(hex(header.value()));
      }
    }
    System.out.println(line);
  }

  private static byte[] utf8(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  private static JsonNode hex(ByteBuffer bytes) {
    return hex(Utils.toNullableArray(bytes));
  }

  private static JsonNode hex(byte[] bytes) {
    return bytes == null ? JSON.nullNode() : JSON.textNode(HEX.formatHex(bytes));
  }
}
