# Helm 4 runs a post-renderer as a plugin: helm plugin install config/helm
apiVersion: v1
name: kubeshim
version: 1.0.0
type: postrenderer/v1
runtime: subprocess
runtimeConfig:
  platformCommand:
  - command: kubeshim
    args: [inject]
