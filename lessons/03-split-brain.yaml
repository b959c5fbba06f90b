format: 1
title: Two leaders at once
story: >
  With Kafka's timeouts a leader that is cut off is replaced after 9 s, and nobody can tell it so.
  For 8 s more three partitions have two leaders, and the producer still talks to the old one.
anomaly: lost
topics:
  payments: {partitions: 3, leader: 1}
settings:
  broker.session.timeout.ms: 9000
  broker.heartbeat.interval.ms: 2000
  broker.replica.lag.time.max.ms: 30000
  broker.fence.on.refused.connection: false
  broker.leader.lease.enable: false
  app.records: 1400
  app.interval.ms: 14
broken:
  producer.acks: 1
fixed:
  producer.acks: all
script:
  - run producer
  - 1s isolate 1 --for 17s
  - say Broker 1 is cut off from every other node, but not from its clients.
  - await leader payments 2
  - say The controller has elected another leader. Broker 1 still takes itself for the leader.
  - 18s say The cut has healed, and broker 1 must follow.
moral: >
  An old leader's high watermark stands still, because it cannot shrink its ISR without the
  controller, so acks=all loses nothing. Highwater's leader lease at least bounds the loss with
  acks=1; try --set broker.leader.lease.enable=true --set broker.session.timeout.ms=2000 --set
  broker.heartbeat.interval.ms=250.
code:
  file: broker/replication/isr.cc
  function: Isr::must_wait_for
