# Prometheus rules for a Highwater cluster whose nodes are scraped by one job. See docs/metrics.md.
groups:
  - name: highwater
    rules:
      # A group's coordinator and a partition's leader are often different brokers.
      - record: highwater:group_lag
        expr: >-
          clamp_min(
            max by (job, topic, partition) (highwater_high_watermark)
            - on (job, topic, partition) group_right
            max by (job, group, topic, partition) (highwater_group_committed_offset),
          0)

      - alert: HighwaterNoActiveController
        expr: (sum by (job) (highwater_active_controller) or 1 - absent(highwater_active_controller)) < 1
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: No controller is active, so no failed leader can be replaced

      - alert: HighwaterOfflinePartitions
        expr: max by (job) (highwater_offline_partitions) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: Partitions have no leader, and can be neither written nor read

      - alert: HighwaterUnderMinIsr
        expr: max by (job) (highwater_under_min_isr_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Partitions refuse acks=all, and show no new records

      - alert: HighwaterUncleanElection
        expr: sum by (job, kind) (increase(highwater_leader_elections_total{kind=~"unclean|recovery"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: A replica that may lack acknowledged records became leader

      - alert: HighwaterBrokerFenced
        expr: max by (job) (highwater_fenced_brokers) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A broker is down, or cut off from the controller

      - alert: HighwaterUnderReplicated
        expr: max by (job) (highwater_under_replicated_partitions) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Partitions have fewer copies than they should

      - alert: HighwaterIsrFlapping
        expr: sum by (job) (increase(highwater_isr_expands_total[10m])) / max by (job) (highwater_partitions) > 4
        labels: {severity: warning}
        annotations:
          summary: Replicas leave and rejoin the ISR more often than a rolling restart explains

      - alert: HighwaterReplicaLagging
        expr: max by (job, topic, replica) (highwater_replica_lag_records) > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A follower is far behind its leader

      - alert: HighwaterGroupLagging
        expr: sum by (job, group, topic) (highwater:group_lag) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A group is far behind, and retention may delete what it has not read

      - alert: HighwaterRebalancingOften
        expr: sum by (job) (increase(highwater_rebalance_duration_seconds_count[10m])) > 30
        labels: {severity: warning}
        annotations:
          summary: Groups rebalance again and again, which pauses them and repeats records

      - alert: HighwaterProduceErrors
        expr: sum by (job) (rate(highwater_request_errors_total{api="Produce"}[5m])) / sum by (job) (rate(highwater_requests_total{api="Produce"}[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than one write in twenty is refused

      - alert: HighwaterSlowProduce
        expr: histogram_quantile(0.99, sum by (job, le) (rate(highwater_request_duration_seconds_bucket{api="Produce"}[5m]))) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than one write in a hundred takes over a second

      - alert: HighwaterLoopStalls
        expr: increase(highwater_loop_stall_seconds_total[5m]) > 1
        labels: {severity: warning}
        annotations:
          summary: A node was paused, starved of CPU or blocked by its disk
