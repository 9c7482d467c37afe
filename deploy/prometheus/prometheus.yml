# Scrape one address. Every web process reports the whole installation.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: notify
    scrape_interval: 30s
    scheme: https
    authorization:
      # notify create_api_token prometheus --scope metrics > notify.token
      credentials_file: notify.token
    static_configs:
      - targets: [notify.example.com]
