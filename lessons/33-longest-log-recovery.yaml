format: 1
title: No replica is known to have every acknowledged record
story: >
  Both replicas restart uncleanly, so neither is in the ISR or the ELR. Kafka then elects the last
  leader.
anomaly: lost
topics:
  orders: {replicas: [1, 2]}
broken:
  safeguard.longest-log-recovery: off
fixed:
  safeguard.longest-log-recovery: on
script:
  - write orders a
  - kill 2
  - await isr orders 1
  - power-cut 1 --for 3s
  - say The power cut took the record from broker 1, which will be back first. Only broker 2 still has it.
  - wait 6s
  - start 2
  - await isr orders 1,2
moral: >
  The controller waits for enough replicas of the last known ELR, asks each for its last leader
  epoch and log end offset, and elects the one with the longest log.
code:
  file: broker/controller/election.cc
  function: elect_leader
