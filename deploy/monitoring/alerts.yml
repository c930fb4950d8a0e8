groups:
  - name: nightkeep
    rules:
      # A stopped container leaves DNS, so it has no `up` series to be 0.
      - alert: NightkeepServiceDown
        expr: >-
          absent(nightkeep_ready{service="console"}) or absent(nightkeep_ready{service="signal-source"})
          or absent(nightkeep_ready{service="filter"}) or absent(nightkeep_ready{service="planner"})
          or absent(nightkeep_ready{service="executor"}) or absent(nightkeep_ready{service="verifier"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No {{ $labels.service }} answers. See `docker compose logs {{ $labels.service }}`."
      - alert: NightkeepServiceNotReady
        expr: nightkeep_ready == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.service }} is not ready. Its /readyz says why."
      - alert: NightkeepServiceRestarting
        expr: changes(process_start_time_seconds{job="nightkeep"}[30m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} keeps starting again. See its log."
      - alert: NightkeepActorRestarting
        expr: sum by (service, actor) (increase(nightkeep_actor_restarts_total[30m])) > 3
        labels: { severity: warning }
        annotations:
          summary: "The actor {{ $labels.actor }} of {{ $labels.service }} keeps failing. See its log."
      - alert: NightkeepQueueStalled
        expr: max by (queue) (nightkeep_queue_age_seconds) > 7200
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Work has waited over two hours for {{ $labels.queue }}. See `nightkeep status`."
      - alert: NightkeepQueueDeep
        expr: max by (queue) (nightkeep_queue_depth) > 200
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "Over 200 tasks wait for {{ $labels.queue }}. Add copies, or raise the limits."
      - alert: NightkeepDeadLetters
        expr: max(nightkeep_dead_letters) > (max(min_over_time(nightkeep_dead_letters[6h])) or vector(0))
        labels: { severity: warning }
        annotations:
          summary: "A message was given up on. `nightkeep status` shows it."
      - alert: NightkeepChecksCannotRun
        expr: sum(increase(nightkeep_checks_total{outcome="error"}[1h])) > 2
        labels: { severity: warning }
        annotations:
          summary: "Checks end in errors. `nightkeep doctor` finds the cause."
      - alert: NightkeepGatesFailing
        expr: sum(increase(nightkeep_gates_total{outcome="fail"}[6h])) > 20
        labels: { severity: warning }
        annotations:
          summary: "Many changes fail verification, and each has cost tokens. See `nightkeep tasks`."
      - alert: NightkeepSpendHigh
        expr: sum(increase(nightkeep_usd_total[24h])) > 20
        labels: { severity: warning }
        annotations:
          summary: "Over 20 US dollars were spent in 24 hours. limits.daily_usd is the hard limit."
