# Lets `images` in a kustomization reach KUBESHIM_IMAGE too.
images:
- kind: Deployment
  path: spec/template/spec/containers[]/env[]/value
