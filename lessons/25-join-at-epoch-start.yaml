format: 1
title: A follower joins the ISR without acknowledged records
story: >
  A new leader's high watermark trails the last one's. A follower that has reached it
  may still lack acknowledged records.
anomaly: Complete
broken:
  safeguard.join-at-epoch-start: off
fixed:
  safeguard.join-at-epoch-start: on
script:
  - disk-full 3
  - write orders a
  - kill 1
  - say Broker 2 will lead, and has not heard that the high watermark has passed the record.
  - await leader orders 2
  - wait 500ms
moral: >
  To join, a follower must also reach the offset at which the leader's epoch began.
code:
  file: broker/replication/isr.cc
  function: Isr::may_join
