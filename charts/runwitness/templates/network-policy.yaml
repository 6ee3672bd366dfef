{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "runwitness.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "runwitness.labels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: http}]
      from:
        {{- .Values.networkPolicy.ingressFrom | default (list (dict "namespaceSelector" dict)) | toYaml | nindent 8 }}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53}
        {{- range .Values.networkPolicy.egressPorts }}
        - {port: {{ . }}}
        {{- end }}
    # GKE's metadata server, which has one address with Dataplane V2 and another without.
    - to: [{ipBlock: {cidr: 169.254.169.252/30}}]
      ports: [{port: 80}, {port: 987}, {port: 988}]
{{- end }}
