format: 1
title: Orders go to a topic that does not exist
story: >
  The service is deployed before its topic is created. Each send fails after max.block.ms, and
  nobody looks at the callback.
anomaly: abandoned
topics:
  other: {}
settings:
  broker.auto.create.topics.enable: false
  producer.max.block.ms: 200
  app.topic: orders
  app.records: 100
broken:
  app.sending: unchecked
fixed:
  app.sending: outbox
script:
  - run producer
  - 3s create orders
moral: >
  No broker ever saw those orders, so no broker setting could have saved them. An outbox keeps
  them until the topic is there.
code:
  file: client/patterns/outbox.cc
  function: Outbox::add
