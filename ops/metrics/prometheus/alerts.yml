# Every server exports the whole fleet's figures, so servers are combined with max, never sum.
groups:
  - name: perennial
    rules:
      - alert: PerennialUnexpectedCacheMisses
        expr: max(increase(perennial_cache_missed_tokens_total{expected="false"}[30m])) > 200000
        labels: {severity: warning}
        annotations:
          summary: Over 200K cached tokens were paid for again in 30 minutes, for no known reason.
          runbook: >-
            `perennial analyze RUN` lists misses by cause. Look for a gateway that rewrites
            requests or spreads them over accounts, and pause the costly runs meanwhile.

      - alert: PerennialSpendTooFast
        expr: sum(max by (role, model) (rate(perennial_cost_usd_total[15m]))) * 3600 > 100
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The fleet spends more than $100 an hour.
          runbook: >-
            `perennial list` shows each run's cost, and `perennial analyze RUN` where it goes.
            `perennial pause RUN` stops its spending and loses nothing.

      - alert: PerennialSpendWithoutProgress
        expr: max(perennial_usd_since_progress) > 25
        labels: {severity: warning}
        annotations:
          summary: A run has spent over $25 since one of its criteria last held for the first time.
          runbook: >-
            `perennial status RUN` shows what holds, what is broken and what the lead has left to do.
            Steer it with `perennial say RUN TEXT`, or pause it and `perennial apply RUN --last-good`.

      - alert: PerennialContextNearWindow
        expr: max(perennial_context_window_ratio) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An agent's context fills over 90% of its model's window.
          runbook: >-
            `perennial status RUN` shows each agent's context. It should have handed off by now:
            check the model's `window`, lower the role's `ceiling`, then pause and resume the run.

      - alert: PerennialRunStalled
        expr: max(perennial_seconds_since_progress) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A running run has had no reply, tool result or finding for 30 minutes.
          runbook: >-
            `perennial status RUN` shows what each agent does; one long command is harmless.
            Otherwise `perennial resume RUN` queues all of its open work again.

      - alert: PerennialNoWorker
        expr: max by (kind) (perennial_workers) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.kind }} process is alive.
          runbook: >-
            Read the last lines that it logged, and start one: `perennial {{ $labels.kind }}`.
            Its work waits in Redis, and goes on by itself.

      - alert: PerennialQueueGrowing
        expr: >-
          max by (stream) (perennial_oldest_command_seconds) > 120
          and max by (stream) (delta(perennial_commands_waiting[10m])) >= 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Commands wait over 2 minutes on {{ $labels.stream }}, and their number is not falling.
          runbook: >-
            Start more processes for that stream, or give workers more `--slots`. On `judge`, an
            exam may be waiting for a kind of machine whose judge has left.

      - alert: PerennialApiFailing
        expr: >-
          sum(max by (kind) (rate(perennial_api_errors_total{kind!="interrupted"}[10m])))
          > max(rate(perennial_replies_total[10m])) / 4
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: More than a fifth of model requests fail.
          runbook: >-
            The fleet dashboard shows errors by kind. Runs wait out rate limits and outages by
            themselves. After `key`, `payment` or `setting`, mend that and `perennial resume RUN`.

      - alert: PerennialQuestionUnanswered
        expr: max(perennial_oldest_question_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: A question has waited for a person for over an hour.
          runbook: >-
            `perennial list` shows the run as waiting, and `perennial status RUN` its question.
            Reply with `perennial answer RUN TEXT`. Runs started with `--yes` never ask.

      - alert: PerennialCommandSetAside
        expr: max(increase(perennial_commands_set_aside_total[30m])) > 0
        labels: {severity: critical}
        annotations:
          summary: An agent was ended because its next step kept crashing workers.
          runbook: >-
            `perennial status RUN` shows the failed agent. Search the workers' logs for its id, and
            the hosts' for a lack of memory. A traceback there is a bug in perennial.

      - alert: PerennialMetricsDown
        expr: absent(perennial_workers)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No server answers with metrics, so no other alert can fire.
          runbook: >-
            Check that `perennial serve` is up, that it reaches Redis, and that Prometheus reaches
            it. Runs do not depend on it, and the totals catch up.
