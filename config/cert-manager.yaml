# The webhook's certificate, for a cluster that runs cert-manager. It has a lasting CA of its own, so that a renewal
# does not change what the apiserver has to trust.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self-signed, namespace: kubeshim}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: kubeshim-ca, namespace: kubeshim}
spec:
  isCA: true
  commonName: kubeshim-webhook-ca
  duration: 87600h
  secretName: kubeshim-ca
  issuerRef: {name: self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: kubeshim-ca, namespace: kubeshim}
spec:
  ca: {secretName: kubeshim-ca}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: kubeshim-webhook, namespace: kubeshim}
spec:
  dnsNames: [kubeshim-webhook.kubeshim.svc]
  secretName: kubeshim-webhook-tls
  issuerRef: {name: kubeshim-ca}
