format: 1
title: A stale replica is elected
story: >
  Broker 3 stops and misses some records. Then both others die, and broker 3 is the first to
  return.
anomaly: lost
settings:
  app.records: 200
broken:
  topic.unclean.leader.election.enable: true
fixed:
  topic.unclean.leader.election.enable: false
script:
  - run producer
  - 1s stop 3
  - 2500ms kill 1 2
  - 3s start 3
  - say Only a replica that lacks acknowledged records is running.
  - 7s start 1 2
moral: >
  An unclean election keeps the partition available at the cost of acknowledged records: the other
  replicas truncate their logs to match the new leader. Without it the partition waits for a
  replica that has every record below the high watermark.
code:
  file: broker/controller/election.cc
  function: elect_leader
