groups:
  - name: notify
    rules:
      - alert: NotifyUnreachable
        expr: up{job="notify"} == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Notify's web server or database is not answering

      - alert: NotifyNoWorker
        expr: notify_processes_alive{role="worker"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker is alive, so nothing is sent

      - alert: NotifySchedulerStopped
        expr: notify_processes_alive{role="scheduler"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The scheduler has stopped, so no mailing or reminder starts

      - alert: NotifyUrgentWorkWaits
        expr: notify_queue_oldest_due_seconds{priority="high"} > 60 unless ignoring (queue, priority) notify_sending_held == 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: High-priority work in {{ $labels.queue }} has waited over a minute

      - alert: NotifyQueueIsOld
        expr: notify_queue_oldest_due_seconds{priority!="high"} > 3600 unless ignoring (queue, priority) notify_sending_held == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Work in {{ $labels.queue }} at {{ $labels.priority }} priority has waited over an hour

      - alert: NotifyProviderBroken
        expr: notify_provider_broken == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The provider {{ $labels.provider }} is broken

      - alert: NotifyManyFailures
        expr: |
          sum by (job, instance, channel) (increase(notify_deliveries_total{outcome="failed"}[15m])) > 20
          and
          sum by (job, instance, channel) (increase(notify_deliveries_total{outcome="failed"}[15m]))
            > 0.1 * sum by (job, instance, channel) (increase(notify_deliveries_total{outcome=~"sent|failed"}[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of {{ $labels.channel }} messages fail

      - alert: NotifyRunPausedItself
        expr: notify_runs_paused{by="failures"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A run has paused itself over its failures

      - alert: NotifyHandOverFailing
        expr: notify_handovers_failing > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} cannot start; the admin's home page says why

      - alert: NotifyTasksFail
        expr: increase(notify_task_tries_total{result="failed"}[30m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A task of the type {{ $labels.task }} has used up its attempts

      - alert: NotifyConsumerDown
        expr: notify_consumer_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Nobody reads the topic {{ $labels.topic }}

      - alert: NotifyConsumerLags
        expr: notify_consumer_lag > 10000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The topic {{ $labels.topic }} has over 10,000 unread messages

      - alert: NotifySendingHeld
        expr: notify_sending_held == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: All sending is still on hold

      - alert: NotifyCleanUpLate
        expr: notify_cleanup_age_seconds > 3 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Retention has not run to its end for three days
