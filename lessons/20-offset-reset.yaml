format: 1
title: A new group starts at the end
story: >
  Orders are flowing when a new group starts. It has no offsets yet, and Kafka's default for that
  is latest.
anomaly: skipped
broken:
  consumer.auto.offset.reset: latest
fixed:
  consumer.auto.offset.reset: earliest
script:
  - run producer
  - 1s run consumer
moral: >
  The same setting applies to a new partition, and to offsets that have expired. Where every
  record matters, choose earliest.
code:
  file: client/core/consumer/locator.cc
  function: Locator::start_without_commit
