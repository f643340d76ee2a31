# kubectl apply -k config/webhook. docs/deployment.md says how to give it a certificate.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- deployment.yaml
- registration.yaml
configurations:
- image-fields.yaml
images:
# The image of the webhook and of the sidecars. Set it to where you pushed it.
- name: kubeshim
  newName: kubeshim
  newTag: 0.2.0
