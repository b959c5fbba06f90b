format: 1
title: The order is written and the stock change is not
story: >
  Each order is two records in two topics. The producer crashes between them.
anomaly: half_transaction
topics:
  orders: {}
  stock: {}
settings:
  app.also.write: stock
  app.gap.ms: 400
  app.records: 10
broken:
  app.transactions: false
  consumer.isolation.level: read_uncommitted
fixed:
  app.transactions: true
  consumer.isolation.level: read_committed
script:
  - run consumer
  - run producer
  - 2200ms crash producer
  - 3s run producer
moral: >
  A transaction makes both visible or neither, but only to read_committed consumers. The default,
  read_uncommitted, still sees the aborted half.
code:
  file: client/core/consumer/chunk.cc
  function: Chunk::hidden
