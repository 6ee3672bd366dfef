{{- $name := include "runwitness.name" . }}
{{- $files := include "runwitness.files" . | fromJson }}
{{- $provider := .Values.google.federation.provider }}
{{- $signing := .Values.signingKey | default dict }}
{{- with $files }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "runwitness.metadata" $ | nindent 2 }}
data:
  {{- toYaml . | nindent 2 }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "runwitness.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "runwitness.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "runwitness.labels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # The files are read at start-up.
        checksum/files: {{ toJson $files | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          {{- with .Values.image }}
          image: {{ empty .digest | ternary (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (printf "%s@%s" .repository .digest) | quote }}
          imagePullPolicy: {{ .pullPolicy }}
          {{- end }}
          args:
            - run
            - --http-address=0.0.0.0:8080
            - --leader-elect
            - --lease-namespace={{ .Release.Namespace }}
            - --lease-duration={{ .Values.leaseDuration }}
            - --reads-per-minute={{ .Values.google.readsPerMinute | int64 }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            {{- range .Values.watchNamespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- with .Values.watchLabelSelector }}
            - {{ printf "--watch-label-selector=%s" . | quote }}
            {{- end }}
            {{- range .Values.audit }}
            - --audit={{ . }}
            {{- end }}
            - --access-policy=/etc/runwitness/access-policy.yaml
            {{- if $signing.secretName }}
            - --signing-key=/var/run/signing/key.pem
            {{- end }}
            {{- with .Values.google.oauthScope }}
            - {{ printf "--oauth-scope=%s" . | quote }}
            {{- end }}
            {{- range .Values.google.ignoreEvidenceFields }}
            - {{ printf "--ignore-evidence-field=%s" . | quote }}
            {{- end }}
            {{- if not .Values.metrics.perObject }}
            - --no-object-metrics
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- if or $provider .Values.extraEnv }}
          env:
            {{- if $provider }}
            - {name: GOOGLE_APPLICATION_CREDENTIALS, value: /etc/runwitness/credentials.json}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- if or $files $signing.secretName }}
          volumeMounts:
            {{- if $files }}
            - {name: files, mountPath: /etc/runwitness, readOnly: true}
            {{- end }}
            {{- if $signing.secretName }}
            - {name: signing, mountPath: /var/run/signing, readOnly: true}
            {{- end }}
            {{- if $provider }}
            - {name: federation, mountPath: /var/run/federation, readOnly: true}
            {{- end }}
      volumes:
        {{- if $files }}
        - {name: files, configMap: {name: {{ $name }}}}
        {{- end }}
        {{- with $signing.secretName }}
        - name: signing
          secret:
            secretName: {{ quote . }}
            items: [{key: {{ quote $signing.key }}, path: key.pem}]
        {{- end }}
        {{- with $provider }}
        - name: federation
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: "https://iam.googleapis.com/{{ . }}", expirationSeconds: 3600}
        {{- end }}
          {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "runwitness.labels" . | nindent 14 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "runwitness.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "runwitness.labels" . | nindent 6 }}
{{- end }}
