format: 1
title: A network blip drops unconfirmed sends
story: >
  With acks=0 a send counts as done once it is written to the socket. The network falters for a
  moment, and the connection breaks.
anomaly: abandoned
broken:
  producer.acks: 0
fixed:
  producer.acks: all
script:
  - run producer
  - 1s isolate leader:orders/0 --from clients --for 600ms
  - say The producer's packets no longer reach the leader.
  - 1500ms reset leader:orders/0 --from clients
  - wait 1ms
moral: >
  No reply means no retry: the producer cannot know what it should send again. With acks=all it
  waits, notices, and resends.
code:
  file: broker/api/produce.cc
  function: finish_unacknowledged
