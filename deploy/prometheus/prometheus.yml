global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Compose's DNS gives one address for each worker.
  - job_name: panewise
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 9464
