format: 1
title: The high watermark advances below min.insync.replicas
story: >
  The ISR fell below min.insync.replicas when broker 2 left it, so broker 2 stays eligible to
  lead. Meanwhile a write with acks=1 comes, and a consumer reads.
anomaly: Complete
topics:
  orders: {replicas: [1, 2]}
settings:
  app.allow.lost: true
broken:
  safeguard.strict-min-isr: off
fixed:
  safeguard.strict-min-isr: on
script:
  - stop 2
  - await isr orders 1
  - write orders a acks=1
  - read orders
  - kill 1
  - restart 2
  - await leader orders 2
moral: >
  Below min.insync.replicas the high watermark does not advance, whatever the acks. The write is
  lost either way, as acks=1 allows, but no consumer has acted on it.
code:
  file: broker/replication/isr.cc
  function: Isr::committable_offset
