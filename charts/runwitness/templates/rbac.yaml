{{- $name := include "runwitness.name" . }}
{{- $plurals := without (include "runwitness.plurals" . | fromJsonArray) "executionreceipts" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "runwitness.metadata" . | nindent 2 }}
  {{- with .Values.google.workloadIdentity.serviceAccount }}
  annotations:
    iam.gke.io/gcp-service-account: {{ . | quote }}
  {{- end }}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}-controller
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "runwitness.labels" $ | nindent 4 }}
rules:
  - apiGroups: [runwitness.dev]
    resources:
      {{- toYaml $plurals | nindent 6 }}
    verbs: [get, list, watch]
  - apiGroups: [runwitness.dev]
    resources:
      {{- range $plurals }}
      - {{ . }}/status
      {{- end }}
    verbs: [patch]
  # Not even the controller can change or delete a receipt.
  - apiGroups: [runwitness.dev]
    resources: [executionreceipts]
    verbs: [get, list, create]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}-controller
  {{- with $namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels:
    {{- include "runwitness.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}-controller}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "runwitness.metadata" . | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "runwitness.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
