format: 1
title: A broker that lost records is trusted
story: >
  Both replicas are eligible. The one that lost power is back first, and says nothing of it.
anomaly: lost
topics:
  orders: {replicas: [1, 2]}
broken:
  safeguard.unclean-restart: off
fixed:
  safeguard.unclean-restart: on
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
  A broker that cannot show a clean stop is struck from every ISR and ELR as it registers.
code:
  file: broker/controller/election.cc
  function: distrust
