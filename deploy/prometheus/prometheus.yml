global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: stream-acq
    static_configs:
      - targets: ["stream-acq:9464"]
