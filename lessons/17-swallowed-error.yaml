format: 1
title: One record fails, and the next commit passes it
story: >
  Processing one order throws. The consumer logs the error and does not commit that record,
  expecting to get it again.
anomaly: skipped
topics:
  orders: {}
  dead-letters: {}
settings:
  app.fail.record: 42
  app.records: 100
broken:
  app.on.error: swallow
fixed:
  app.on.error: seek
script:
  - run producer
  - run consumer
moral: >
  Not committing does not make the next poll fetch again, and an offset covers all before it. Seek
  back, or park the record: try --set app.on.error=dead-letter.
code:
  file: client/core/consumer/consumer_core.cc
  function: ConsumerCore::seek
