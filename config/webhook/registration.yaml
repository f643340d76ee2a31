# The apiserver matches the labels, so the webhook needs no right to read namespaces. No pod matches both entries.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kubeshim
  annotations:
    cert-manager.io/inject-ca-from: kubeshim/kubeshim-webhook
webhooks:
- name: pods.inject.kubeshim.internal
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubeshim]}
  objectSelector:
    matchLabels:
      kubeshim/inject: enabled
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  clientConfig:
    service: {namespace: kubeshim, name: kubeshim-webhook, path: /inject}
  admissionReviewVersions: [v1]
  sideEffects: None
  # If the webhook fails, the pod starts without a sidecar.
  failurePolicy: Ignore
  timeoutSeconds: 3
  # Containers that a later webhook adds are served too.
  reinvocationPolicy: IfNeeded
- name: namespaces.inject.kubeshim.internal
  namespaceSelector:
    matchLabels:
      kubeshim/inject: enabled
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubeshim]}
  objectSelector:
    matchExpressions:
    - {key: kubeshim/inject, operator: NotIn, values: [enabled, disabled]}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  clientConfig:
    service: {namespace: kubeshim, name: kubeshim-webhook, path: /inject}
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Ignore
  timeoutSeconds: 3
  reinvocationPolicy: IfNeeded
