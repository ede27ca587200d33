# `spec` is an ordinary Prometheus rule file.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: turnout}
spec:
  groups:
    - name: turnout
      rules:
        - alert: TurnoutHasNoLeader
          expr: absent(turnout_leader == 1)
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: No watcher leads, so no change is applied. Traffic keeps its last split.
        - alert: TurnoutReconcilesAreLate
          expr: sum(rate(turnout_reconciles_total{outcome="late"}[5m])) / sum(rate(turnout_reconciles_total[5m])) > 0.1
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: Reconciles miss their deadline. A function is down or overloaded.
        - alert: TurnoutWritesFail
          expr: sum by (kind) (rate(turnout_reconciles_total{outcome=~"failed|unavailable"}[10m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Writes for {{ $labels.kind }} keep failing. The watcher's log names the resource.
        - alert: TurnoutTrafficIsHeld
          expr: max by (kind) (turnout_held_resources) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Some {{ $labels.kind }} cannot get the split that they ask for. Run `turnout status -A`.
        - alert: TurnoutIsSlow
          expr: histogram_quantile(0.95, sum by (le) (rate(turnout_change_to_applied_seconds_bucket[10m]))) > 10
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: One change in twenty takes over 10 s to apply.
        - alert: TurnoutIsBehind
          expr: max by (queue) (turnout_queue_depth) > 16
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Work keeps waiting for {{ $labels.queue }}.
        - alert: TurnoutDropsMessages
          expr: sum by (function, reason) (rate(turnout_dropped_messages_total[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.function }} drops messages ({{ $labels.reason }}). Is an upgrade half done?"
