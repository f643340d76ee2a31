apiVersion: v1
kind: Namespace
metadata:
  name: kubeshim
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# No role is bound to it. Its token is used only to read /version.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubeshim-webhook
  namespace: kubeshim
