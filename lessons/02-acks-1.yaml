format: 1
title: The leader dies ahead of its followers
story: >
  With acks=1 the leader answers as soon as it has the record itself. Its followers are a little
  behind when it dies, and one of them takes over.
anomaly: lost
broken:
  producer.acks: 1
fixed:
  producer.acks: all
script:
  - run producer
  - 1s delay leader:orders/0 --by 2s --from brokers --for 600ms
  - 1400ms say The followers have fallen behind. Only acks=all makes the leader wait for them.
  - 1500ms kill leader:orders/0 --for 2s
  - await leader orders 2
  - say A follower has taken over, with only what it had fetched.
moral: >
  acks=all waits for every member of the ISR, and only replicas that hold every record below the
  high watermark can be elected. acks=all has been the default of Kafka's Java client since 3.0.
code:
  file: broker/replication/leader.cc
  function: Leader::acknowledges
