# For `promtool test rules`: the alerts that combine several series.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: notify_queue_oldest_due_seconds{instance="a", queue="sms", priority="high"}
        values: 90x30
      - series: notify_sending_held{instance="a"}
        values: 0x10 1x20
      - series: notify_deliveries_total{instance="a", channel="sms", outcome="failed"}
        values: 0+10x30
      - series: notify_deliveries_total{instance="a", channel="sms", outcome="sent"}
        values: 0+20x30
      - series: notify_deliveries_total{instance="a", channel="email", outcome="failed"}
        values: 0+10x30
      - series: notify_deliveries_total{instance="a", channel="email", outcome="sent"}
        values: 0+2000x30
    promql_expr_test:
      - expr: count by (alertname, queue, channel) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="NotifyUrgentWorkWaits", queue="sms"}', value: 1}
      - expr: count by (alertname, queue, channel) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="NotifyManyFailures", channel="sms"}', value: 1}
