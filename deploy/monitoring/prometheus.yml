# A Prometheus for one hub. Beside this file, run: (umask 077; memstream token > memstream.token)
global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: memstream
    authorization:
      credentials_file: memstream.token
    static_configs:
      - targets: ["127.0.0.1:3005"]
