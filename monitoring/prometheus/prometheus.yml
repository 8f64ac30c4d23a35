global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: headrace
    # Docker's DNS answers a service's name with the address of every replica. Name each worker service here.
    dns_sd_configs:
      - names: [rooms, logins, purchases, stock, revenue]
        type: A
        port: 8080
        refresh_interval: 5s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: topology
