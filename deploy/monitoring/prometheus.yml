global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: nightkeep
    # Compose's DNS gives one address for each copy, so --scale needs no change here.
    dns_sd_configs:
      - { names: [console], type: A, port: 7740 }
      - { names: [signal-source], type: A, port: 7741 }
      - { names: [filter], type: A, port: 7742 }
      - { names: [planner], type: A, port: 7743 }
      - { names: [executor], type: A, port: 7744 }
      - { names: [verifier], type: A, port: 7745 }
    relabel_configs:
      - { source_labels: [__meta_dns_name], target_label: service }
