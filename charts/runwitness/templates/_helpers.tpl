{{- define "runwitness.name" -}}
{{- contains "runwitness" .Release.Name | ternary .Release.Name (printf "%s-runwitness" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "runwitness.labels" -}}
app.kubernetes.io/name: runwitness
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The metadata of an object that has the release's own name and namespace. */}}
{{- define "runwitness.metadata" -}}
name: {{ include "runwitness.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "runwitness.labels" . | nindent 2 }}
{{- end -}}

{{/* The plural of every kind, as a JSON list. */}}
{{- define "runwitness.plurals" -}}
{{- $plurals := list -}}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" -}}
{{- $plurals = append $plurals (base $path | trimSuffix ".yaml") -}}
{{- end -}}
{{- toJson $plurals -}}
{{- end -}}

{{/* The files that the controller reads, as a JSON object. */}}
{{- define "runwitness.files" -}}
{{- $files := dict -}}
{{- $_ := set $files "access-policy.yaml" (toYaml (.Values.accessPolicy | default list)) -}}
{{- with .Values.google.federation -}}
{{- if .provider -}}
{{- $credentials := dict
  "type" "external_account"
  "audience" (printf "//iam.googleapis.com/%s" .provider)
  "subject_token_type" "urn:ietf:params:oauth:token-type:jwt"
  "token_url" "https://sts.googleapis.com/v1/token"
  "credential_source" (dict "file" "/var/run/federation/token") -}}
{{- with .serviceAccount -}}
{{- $url := printf "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/%s:generateAccessToken" . -}}
{{- $_ := set $credentials "service_account_impersonation_url" $url -}}
{{- end -}}
{{- $_ := set $files "credentials.json" (toPrettyJson $credentials) -}}
{{- end -}}
{{- end -}}
{{- toJson $files -}}
{{- end -}}
