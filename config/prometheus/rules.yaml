groups:
  - name: runwitness
    rules:
      # Between a render and its apply the reason is AwaitingApply, and that pages nobody.
      - alert: RunwitnessDrift
        expr: max by (kind, resource_namespace, name) (runwitness_resource_info{state=~"Drifted|Missing|Changed", reason!="AwaitingApply"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} no longer matches Cloud Run"
          runbook: docs/operating.md#runwitnessdrift
      # An apply that never comes would hide any edit by hand for ever.
      - alert: RunwitnessNeverApplied
        expr: max by (kind, resource_namespace, name) (runwitness_resource_info{reason="AwaitingApply"})
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} has not been applied for two hours"
          runbook: docs/operating.md#runwitnessneverapplied
      - alert: RunwitnessUnreviewedRun
        expr: max by (resource_namespace, name) (runwitness_unreviewed_executions) > 0
        labels: {severity: warning}
        annotations:
          summary: "The Job of {{ $labels.resource_namespace }}/{{ $labels.name }} has unreviewed runs: {{ $value }}"
          runbook: docs/operating.md#runwitnessunreviewedrun
      - alert: RunwitnessRunsUnread
        expr: max by (resource_namespace, name) (runwitness_runs_unread) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The runs of the Job of {{ $labels.resource_namespace }}/{{ $labels.name }} cannot be seen"
          runbook: docs/operating.md#runwitnessrunsunread
      - alert: RunwitnessPublicJob
        expr: max by (resource_namespace, name) (runwitness_resource_info{code="ASDEPLOY153"})
        labels: {severity: critical}
        annotations:
          summary: "The Job of {{ $labels.resource_namespace }}/{{ $labels.name }} is open to the public"
          runbook: docs/operating.md#runwitnesspublicjob
      - alert: RunwitnessReleaseBlocked
        expr: max by (kind, resource_namespace, name, code) (runwitness_resource_info{kind="ExecutionObservation", ready="False"} or runwitness_resource_info{kind="ServiceIntent", state="Refused"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} ended with {{ $labels.code }}"
          runbook: docs/operating.md#runwitnessreleaseblocked
      - alert: RunwitnessCannotVerify
        expr: count by (code) (runwitness_resource_info{kind!="ExecutionObservation", state="Unknown"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects cannot be checked: {{ $labels.code }}"
          runbook: docs/operating.md#runwitnesscannotverify
      - alert: RunwitnessThrottled
        expr: sum(rate(runwitness_google_requests_total{status="429"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Google is throttling reads
          runbook: docs/operating.md#runwitnessthrottled
      - alert: RunwitnessCutOff
        expr: runwitness_watches_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot watch the API server"
          runbook: docs/operating.md#runwitnesscutoff
      - alert: RunwitnessNoLeader
        expr: max by (job) (runwitness_leader) == 0 or absent(runwitness_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica is reconciling, so statuses are going stale
          runbook: docs/operating.md#runwitnessnoleader
