# An old script that lists pods every night. `kubeshim inject` turns example.yaml into example-injected.yaml.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: old-script
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: old-script
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
- kind: ServiceAccount
  name: old-script
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: old-script
spec:
  schedule: 0 3 * * *
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: old-script
          restartPolicy: Never
          containers:
          - name: script
            image: old-script:1
            command: [python, list_pods.py]
            resources:
              limits: {cpu: 500m, memory: 256Mi}
            securityContext:
              runAsNonRoot: true
              runAsUser: 1000
              allowPrivilegeEscalation: false
              capabilities:
                drop: [ALL]
              seccompProfile:
                type: RuntimeDefault
