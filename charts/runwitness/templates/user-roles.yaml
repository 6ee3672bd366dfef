{{- /* None of these can write a status or a receipt, so none can forge a verdict. */}}
{{- if and .Values.rbac.userRoles (not .Values.watchNamespaces) }}
{{- $name := include "runwitness.name" . }}
{{- $plurals := include "runwitness.plurals" . | fromJsonArray }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-view
  labels:
    {{- include "runwitness.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [runwitness.dev]
    resources:
      {{- toYaml $plurals | nindent 6 }}
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-edit
  labels:
    {{- include "runwitness.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [runwitness.dev]
    resources:
      {{- without $plurals "bindingprofiles" "executionreceipts" | toYaml | nindent 6 }}
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# A profile chooses the project, identity and secrets that a job runs with, so this is not aggregated.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-profile-edit
  labels:
    {{- include "runwitness.labels" . | nindent 4 }}
rules:
  - apiGroups: [runwitness.dev]
    resources: [bindingprofiles]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-pipeline
  labels:
    {{- include "runwitness.labels" . | nindent 4 }}
rules:
  - apiGroups: [runwitness.dev]
    resources:
      {{- toYaml $plurals | nindent 6 }}
    verbs: [get, list, watch]
  # To bind an execution, and to ask for a check.
  - apiGroups: [runwitness.dev]
    resources: [executionobservations, serviceintents, previewrevisions]
    verbs: [patch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
{{- end }}
