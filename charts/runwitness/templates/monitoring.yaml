apiVersion: v1
kind: Service
metadata:
  {{- include "runwitness.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  # A replica that is cut off from the API server must still be scraped.
  publishNotReadyAddresses: true
  selector:
    {{- include "runwitness.labels" . | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- if .Values.metrics.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "runwitness.metadata" . | nindent 2 }}
    {{- with .Values.metrics.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "runwitness.labels" . | nindent 6 }}
  endpoints:
    - {port: http, interval: 30s}
{{- end }}
{{- if .Values.metrics.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "runwitness.metadata" . | nindent 2 }}
    {{- with .Values.metrics.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- .Files.Get "files/rules.yaml" | replace "https://github.com/OWNER/runwitness/blob/main/docs/operating.md" .Values.metrics.runbookUrl | nindent 2 }}
{{- end }}
{{- if .Values.metrics.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "runwitness.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "runwitness.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  runwitness.json: {{ .Files.Get "files/dashboard.json" | quote }}
  runwitness-audit.json: {{ .Files.Get "files/audit.json" | quote }}
{{- end }}
