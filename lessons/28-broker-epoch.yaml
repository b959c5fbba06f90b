format: 1
title: A late proposal admits a replica that has lost its disk
story: >
  Broker 3 catches up, and the leader proposes it. While that is on its way, broker 3 is wiped and
  comes back empty.
anomaly: Complete
broken:
  safeguard.broker-epoch: off
fixed:
  safeguard.broker-epoch: on
script:
  - stop 3
  - wait 100ms
  - write orders a
  - delay 1 --from controllers --one-way --by 600ms
  - restart 3
  - wait 200ms
  - cut 1 3
  - wipe 3 --for 50ms
  - wait 1s
moral: >
  A proposal names the life of the broker that caught up, and the controller refuses an earlier
  one (KIP-903).
code:
  file: broker/controller/leadership.cc
  function: Leadership::objection
