{{/*
How a pod reaches Kafka and Redis, as JSON: `env`, and the `secrets` to mount under /etc/headrace, by folder.
A password or key is only ever a reference to a Secret.
*/}}
{{- define "headrace.credentials" -}}
{{- $kafka := .Values.kafka }}
{{- $redis := .Values.redis }}
{{- $plain := dict }}
{{- $referenced := dict }}
{{- $secrets := dict }}

{{- with $kafka.existingSecret }}
{{- $_ := set $secrets "kafka" . }}
{{- $_ = set $plain "KAFKA_CONFIG" (printf "/etc/headrace/kafka/%s" $kafka.secretKey) }}
{{- end }}

{{- $files := dict
  "kafka" (dict "ca" "SSL_CA_LOCATION" "certificate" "SSL_CERTIFICATE_LOCATION" "key" "SSL_KEY_LOCATION")
  "redis" (dict "ca" "SSL_CA_CERTS" "certificate" "SSL_CERTFILE" "key" "SSL_KEYFILE") }}
{{- range $service, $names := $files }}
{{- $values := get $.Values $service }}
{{- $prefix := printf "%s_" (upper $service) }}
{{- with $values.ca.existingSecret }}
{{- $_ := set $secrets (print $service "-ca") . }}
{{- $_ = set $plain (print $prefix $names.ca) (printf "/etc/headrace/%s-ca/%s" $service $values.ca.secretKey) }}
{{- end }}
{{- with $values.clientCertificate }}
{{- if .existingSecret }}
{{- $_ := set $secrets (print $service "-client") .existingSecret }}
{{- $_ = set $plain (print $prefix $names.certificate) (printf "/etc/headrace/%s-client/%s" $service .certificateKey) }}
{{- $_ = set $plain (print $prefix $names.key) (printf "/etc/headrace/%s-client/%s" $service .privateKeyKey) }}
{{- end }}
{{- end }}
{{- end }}
{{- with $kafka.clientCertificate }}
{{- $_ := set $referenced "KAFKA_SSL_KEY_PASSWORD" (list .existingSecret .passwordKey) }}
{{- end }}

{{- $protocol := "" }}
{{- if and (or $kafka.ca.existingSecret $kafka.clientCertificate.existingSecret) (not $kafka.existingSecret) }}
{{- $protocol = "SSL" }}
{{- end }}
{{- with $kafka.sasl }}
{{- if ne (empty .mechanism) (empty .existingSecret) }}
{{- fail "kafka.sasl needs both a mechanism and an existingSecret" }}
{{- end }}
{{- if .mechanism }}
{{- $protocol = "SASL_SSL" }}
{{- $_ := set $plain "KAFKA_SASL_MECHANISM" .mechanism }}
{{- end }}
{{- if eq .mechanism "OAUTHBEARER" }}
{{- $url := required "OAUTHBEARER needs kafka.sasl.oauth.tokenEndpointUrl" .oauth.tokenEndpointUrl }}
{{- $_ := set $plain "KAFKA_SASL_OAUTHBEARER_METHOD" "oidc" }}
{{- $_ = set $plain "KAFKA_SASL_OAUTHBEARER_TOKEN_ENDPOINT_URL" $url }}
{{- $_ = set $plain "KAFKA_SASL_OAUTHBEARER_SCOPE" .oauth.scope }}
{{- $_ = set $referenced "KAFKA_SASL_OAUTHBEARER_CLIENT_ID" (list .existingSecret .oauth.clientIdKey) }}
{{- $_ = set $referenced "KAFKA_SASL_OAUTHBEARER_CLIENT_SECRET" (list .existingSecret .oauth.clientSecretKey) }}
{{- else }}
{{- $_ := set $plain "KAFKA_SASL_USERNAME" .username }}
{{- $_ = set $referenced "KAFKA_SASL_USERNAME" (list .existingSecret (ternary .usernameKey "" (empty .username))) }}
{{- $_ = set $referenced "KAFKA_SASL_PASSWORD" (list .existingSecret .passwordKey) }}
{{- end }}
{{- end }}
{{- $_ := set $plain "KAFKA_SECURITY_PROTOCOL" ($kafka.securityProtocol | default $protocol) }}

{{- $_ = set $plain "REDIS" (ternary $redis.url "" (empty $redis.existingSecret)) }}
{{- $_ = set $referenced "REDIS" (list $redis.existingSecret $redis.secretKey) }}
{{- range $prefix, $login := dict "REDIS_" $redis.auth "REDIS_SENTINEL_" $redis.sentinelAuth }}
{{- $_ = set $plain (print $prefix "USERNAME") $login.username }}
{{- $_ = set $referenced (print $prefix "PASSWORD") (list $login.existingSecret $login.passwordKey) }}
{{- end }}
{{- $_ = set $referenced "HTTP_TOKEN" (list .Values.console.existingSecret .Values.console.secretKey) }}

{{- $env := list }}
{{- range $name, $value := $plain }}
{{- if $value }}
{{- $env = append $env (dict "name" (print "HEADRACE_" $name) "value" $value) }}
{{- end }}
{{- end }}
{{- range $name, $place := $referenced }}
{{- if and (first $place) (last $place) }}
{{- $from := dict "secretKeyRef" (dict "name" (first $place) "key" (last $place)) }}
{{- $env = append $env (dict "name" (print "HEADRACE_" $name) "valueFrom" $from) }}
{{- end }}
{{- end }}
{{- toJson (dict "env" $env "secrets" $secrets) }}
{{- end }}
