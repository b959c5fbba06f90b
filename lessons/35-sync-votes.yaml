format: 1
title: Every voter reports an entry, and then forgets it
story: >
  The controllers agree on a new topic before they have synced it. Then they all lose power.
anomaly: Match
broken:
  safeguard.sync-votes: off
fixed:
  safeguard.sync-votes: on
script:
  - wait 3s
  - create payments
  - power-cut 101 102 103
  - start 101 102 103
  - wait 2s
moral: >
  Term, vote and entries are synced before they are reported. Unlike records, metadata never rests
  on the page cache.
code:
  file: broker/raft/quorum.cc
  function: Quorum::flush
