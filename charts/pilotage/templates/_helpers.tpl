{{- /* Written by `./dev generate`. Change the source, not this file. */}}
{{- define "pilotage.image" -}}
{{- with .Values.image -}}
{{ trimSuffix "/" .registry }}/{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}
{{- with .digest }}@{{ . }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "pilotage.pullSecrets" -}}
{{- range $n, $secret := .Values.imagePullSecrets }}{{ if $n }},{{ end }}{{ $secret.name }}{{ end -}}
{{- end }}
