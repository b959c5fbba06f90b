format: 1
title: Offsets are committed while workers hold the records
story: >
  The consumer hands records to a slow worker and polls on. Each poll may commit all that earlier
  polls returned. Then it crashes.
anomaly: skipped
settings:
  consumer.auto.commit.interval.ms: 500
  app.process.ms: 20
  app.dedup: atomic
broken:
  consumer.enable.auto.commit: true
  app.workers: true
fixed:
  consumer.enable.auto.commit: false
  app.workers: false
script:
  - run producer
  - run consumer
  - 3100ms crash consumer
  - run consumer
moral: >
  The client commits automatically only inside poll and close, so a loop that finishes its records
  before it polls again repeats them rather than losing them. With workers, commit only what they
  have done.
code:
  file: client/core/consumer/consumer_core.cc
  function: ConsumerCore::poll
