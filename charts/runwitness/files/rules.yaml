groups:
  - name: runwitness
    rules:
      # Between a render and its apply the reason is AwaitingApply, and that pages nobody.
      - alert: RunwitnessDrift
        expr: max by (kind, resource_namespace, name) (runwitness_resource_info{kind!="Release", state=~"Drifted|Missing|Changed", reason!="AwaitingApply"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} no longer matches Cloud Run"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessdrift
      # An apply that never comes would hide any edit by hand for ever.
      - alert: RunwitnessNeverApplied
        expr: max by (kind, resource_namespace, name) (runwitness_resource_info{reason="AwaitingApply"})
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} has not been applied for two hours"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessneverapplied
      - alert: RunwitnessUnreviewedRun
        expr: max by (resource_namespace, name) (runwitness_unreviewed_executions) > 0
        labels: {severity: warning}
        annotations:
          summary: "The Job of {{ $labels.resource_namespace }}/{{ $labels.name }} has unreviewed runs: {{ $value }}"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessunreviewedrun
      - alert: RunwitnessRunsUnread
        expr: max by (resource_namespace, name) (runwitness_runs_unread) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The runs of the Job of {{ $labels.resource_namespace }}/{{ $labels.name }} cannot be seen"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessrunsunread
      - alert: RunwitnessPublicJob
        expr: max by (resource_namespace, name) (runwitness_resource_info{code="ASDEPLOY153"})
        labels: {severity: critical}
        annotations:
          summary: "The Job of {{ $labels.resource_namespace }}/{{ $labels.name }} is open to the public"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnesspublicjob
      - alert: RunwitnessReleaseBlocked
        expr: max by (kind, resource_namespace, name, code) (runwitness_resource_info{kind="ExecutionObservation", ready="False"} or runwitness_resource_info{kind="ServiceIntent", state="Refused"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.resource_namespace }}/{{ $labels.name }} ended with {{ $labels.code }}"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessreleaseblocked
      - alert: RunwitnessCannotVerify
        expr: count by (code) (runwitness_resource_info{kind!~"ExecutionObservation|Release", state="Unknown"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} objects cannot be checked: {{ $labels.code }}"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnesscannotverify
      - alert: RunwitnessThrottled
        expr: sum(rate(runwitness_google_requests_total{status="429"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Google is throttling reads
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessthrottled
      - alert: RunwitnessCutOff
        expr: runwitness_watches_healthy == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot watch the API server"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnesscutoff
      - alert: RunwitnessNoLeader
        expr: max by (job) (runwitness_leader) == 0 or absent(runwitness_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica is reconciling, so statuses are going stale
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessnoleader
  - name: runwitness-releases
    rules:
      - alert: RunwitnessReleaseFailed
        expr: max by (resource_namespace, name, image) (runwitness_release_info{state="Failed"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A migration or a deploy of the Release {{ $labels.resource_namespace }}/{{ $labels.name }} has failed"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessreleasefailed
      - alert: RunwitnessReleaseNeverArrived
        expr: max by (resource_namespace, name, image) (runwitness_release_info{state="TimedOut"})
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The Release {{ $labels.resource_namespace }}/{{ $labels.name }} was not proven within its timeout"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessreleaseneverarrived
      - alert: RunwitnessReleaseDrifted
        expr: max by (resource_namespace, name, image) (runwitness_release_info{state="Drifted"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The Release {{ $labels.resource_namespace }}/{{ $labels.name }} was proven, and no longer is"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessreleasedrifted
      # A pipeline is often faster than the sync, so this one waits.
      - alert: RunwitnessReleaseSuperseded
        expr: max by (resource_namespace, name, image) (runwitness_release_info{state="Superseded"})
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A newer build serves than the Release {{ $labels.resource_namespace }}/{{ $labels.name }} names"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessreleasesuperseded
      - alert: RunwitnessReleaseUnreadable
        expr: max by (resource_namespace, name, image) (runwitness_release_info{state="Unknown"})
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The Release {{ $labels.resource_namespace }}/{{ $labels.name }} cannot be checked"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessreleaseunreadable
      - alert: RunwitnessScheduledJobOverdue
        expr: max by (resource_namespace, name) (runwitness_release_jobs_overdue) > 0
        labels: {severity: warning}
        annotations:
          summary: "A scheduled Job of the Release {{ $labels.resource_namespace }}/{{ $labels.name }} has had no success in time"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessscheduledjoboverdue
  - name: runwitness-audit
    rules:
      - alert: RunwitnessJobFailed
        expr: max by (project, region, kind, name) (runwitness_audit_findings{reason="LastRunFailed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The last run of the Job {{ $labels.name }} in {{ $labels.project }}/{{ $labels.region }} failed"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessjobfailed
      # A pipeline may update its Jobs after its services.
      - alert: RunwitnessJobLeftBehind
        expr: max by (project, region, kind, name) (runwitness_audit_findings{reason="JobLeftBehind"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The Job {{ $labels.name }} in {{ $labels.project }}/{{ $labels.region }} was left on an old build"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessjobleftbehind
      - alert: RunwitnessTrafficPinned
        expr: max by (project, region, kind, name) (runwitness_audit_findings{reason="PinnedBehind"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} in {{ $labels.project }}/{{ $labels.region }} is pinned behind a newer revision"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnesstrafficpinned
      - alert: RunwitnessRolloutFailed
        expr: max by (project, region, kind, name) (runwitness_audit_findings{reason="DeployFailed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The last deploy of {{ $labels.name }} in {{ $labels.project }}/{{ $labels.region }} failed"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessrolloutfailed
      - alert: RunwitnessAuditFailing
        expr: time() - max by (project, region) (runwitness_audit_last_success_timestamp_seconds) > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.project }}/{{ $labels.region }} has not been audited whole for half an hour"
          runbook_url: https://github.com/OWNER/runwitness/blob/main/docs/operating.md#runwitnessauditfailing
