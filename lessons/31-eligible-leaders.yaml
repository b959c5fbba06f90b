format: 1
title: The last replica standing loses its page cache
story: >
  The follower stops, and then the leader loses power. Nobody remembers that the follower was
  complete when it left.
anomaly: lost
topics:
  orders: {replicas: [1, 2]}
broken:
  safeguard.eligible-leaders: off
fixed:
  safeguard.eligible-leaders: on
script:
  - write orders a
  - stop 2
  - await isr orders 1
  - power-cut 1 --for 3s
  - say The leader returns first, without the record. Only broker 2 still has it.
  - wait 6s
  - start 2
  - await isr orders 1,2
moral: >
  A replica that leaves an ISR which is then below the minimum misses nothing committed, so it
  stays eligible (KIP-966).
code:
  file: broker/controller/election.cc
  function: set_isr
