route:
  receiver: operators
  group_by: [alertname]
  group_wait: 30s
  repeat_interval: 4h

# With no worker, a stall and a growing queue are not news.
inhibit_rules:
  - source_matchers: ['alertname="PerennialNoWorker"', 'kind!="jobs"']
    target_matchers: ['alertname=~"PerennialRunStalled|PerennialQueueGrowing"']

receivers:
  - name: operators
    # Alerts go nowhere until you name a receiver, such as:
    # webhook_configs: [{url: "https://example.com/alerts"}]
