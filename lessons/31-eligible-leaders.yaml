format: 1
title: The last replica standing loses its page cache
story: >
  The follower stops, and then the leader loses power. Nobody remembers that the follower had
  every record below the high watermark when it left the ISR.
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
  - say The power cut took the record from broker 1, which will be back first. Only broker 2 still has it.
  - wait 6s
  - start 2
  - await isr orders 1,2
moral: >
  The high watermark stands still while the ISR is below min.insync.replicas. So a replica that
  leaves it then misses no record below the high watermark, and is kept among the eligible leader
  replicas, the ELR (KIP-966).
code:
  file: broker/controller/election.cc
  function: set_isr
