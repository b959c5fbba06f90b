# For the `metrics` profile of docker-compose.yml.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: highwater
    static_configs:
      - targets: [controller-1:9292, controller-2:9292, controller-3:9292,
                  broker-1:9292, broker-2:9292, broker-3:9292]
