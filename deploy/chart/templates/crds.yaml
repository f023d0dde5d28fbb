{{- /* Templates, because Helm never upgrades what is in crds/. `keep` makes an uninstall leave them. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "generated/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
---
{{ merge $crd (dict "metadata" (dict "annotations" $kept)) | toYaml }}
{{- end }}
{{- end }}
