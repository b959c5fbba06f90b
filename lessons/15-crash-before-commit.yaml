format: 1
title: A crash between processing and commit
story: >
  The consumer processes first and commits afterwards, as it should. It crashes in between.
anomaly: processed_twice
settings:
  app.commit.every: 100
broken:
  app.dedup: none
fixed:
  app.dedup: atomic
script:
  - run producer
  - run consumer
  - 1500ms crash consumer
  - run consumer
moral: >
  At least once means that this happens. A Kafka transaction cannot include a database write, so
  store each id in the same transaction as its effect.
code:
  file: client/patterns/dedup_store.cc
  function: DedupStore::apply
