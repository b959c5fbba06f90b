format: 1
title: A joiner is elected before the leader knows that it has joined
story: >
  The leader has proposed to add broker 2, and the controller has agreed. The answer is still on
  its way when the next write comes.
anomaly: lost
broken:
  safeguard.maximal-isr: off
fixed:
  safeguard.maximal-isr: on
script:
  - stop 2
  - await isr orders 1,3
  - delay 1 --from controllers --by 300ms
  - restart 2
  - await isr orders 1,2,3
  - say The controller counts broker 2 in. The leader does not yet.
  - cut 1 2
  - send orders a
  - wait 20ms
  - kill 1
  - await leader orders 2
moral: >
  Until the controller answers it may elect from either set, so the high watermark waits for both
  (KIP-497).
code:
  file: broker/replication/isr.cc
  function: Isr::must_wait_for
