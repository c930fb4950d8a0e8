apiVersion: 1
providers:
  - { name: nightkeep, type: file, options: { path: /etc/grafana/dashboards } }
