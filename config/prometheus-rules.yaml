# A rule file for Prometheus. For the Prometheus Operator, put `groups` under the `spec` of a PrometheusRule.
# A counter with labels appears at its first event, which increase() cannot see. `unless ... offset` catches that one.
groups:
- name: kubeshim
  rules:
  - alert: KubeshimRefusedRequest
    expr: |
      increase(kubeshim_refusals_total{repair!~"fault|unreachable"}[15m]) > 0
      or kubeshim_refusals_total{repair!~"fault|unreachable"} unless kubeshim_refusals_total offset 15m
    labels: {severity: warning}
    annotations:
      summary: kubeshim refused a request of {{ $labels.client }} ({{ $labels.repair }})
      description: The script got an error. The log of {{ $labels.instance }} names the cause and the way out.
  - alert: KubeshimFault
    expr: |
      increase(kubeshim_refusals_total{repair="fault"}[15m]) > 0
      or kubeshim_refusals_total{repair="fault"} unless kubeshim_refusals_total offset 15m
    labels: {severity: critical}
    annotations:
      summary: A bug in kubeshim stopped a request of {{ $labels.client }}
      description: The log of {{ $labels.instance }} says whether the server may have carried it out.
  - alert: KubeshimCannotReachCluster
    expr: increase(kubeshim_refusals_total{repair="unreachable"}[5m]) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: kubeshim at {{ $labels.instance }} cannot reach the apiserver
  - alert: KubeshimInjectionFailed
    expr: increase(kubeshim_webhook_reviews_total{outcome="failed"}[15m]) > 0
    labels: {severity: warning}
    annotations:
      summary: Pods that asked for the kubeshim sidecar started without it
      description: The log of {{ $labels.instance }} names each pod and the cause.
  - alert: KubeshimWebhookNotAnswering
    # The apiserver's own metric.
    expr: increase(apiserver_admission_webhook_fail_open_count{name=~".*[.]inject[.]kubeshim[.]internal"}[15m]) > 0
    labels: {severity: warning}
    annotations:
      summary: The apiserver could not call the kubeshim webhook, and pods started without the sidecar
  - alert: KubeshimWebhookCertificateExpires
    expr: kubeshim_webhook_certificate_expiry_timestamp_seconds - time() < 7 * 86400
    labels: {severity: warning}
    annotations:
      summary: The certificate of the kubeshim webhook expires within a week
