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
            volumeMounts:
            - name: kubeshim-serviceaccount
              mountPath: /var/run/secrets/kubernetes.io/serviceaccount
              readOnly: true
            env:
            - name: KUBERNETES_SERVICE_HOST
              value: 127.0.0.1
            - name: KUBERNETES_SERVICE_PORT
              value: "9641"
            - name: KUBERNETES_SERVICE_PORT_HTTPS
              value: "9641"
            - name: KUBERNETES_PORT
              value: tcp://127.0.0.1:9641
            - name: KUBERNETES_PORT_443_TCP
              value: tcp://127.0.0.1:9641
            - name: KUBERNETES_PORT_443_TCP_ADDR
              value: 127.0.0.1
            - name: KUBERNETES_PORT_443_TCP_PORT
              value: "9641"
          initContainers:
          - name: kubeshim
            image: kubeshim:0.2.0
            command:
            - kubeshim
            args:
            - serve
            - --in-cluster
            - --listen=127.0.0.1:9641
            - --admin-listen=0.0.0.0:9642
            - --share-dir=/var/run/kubeshim
            - --state-dir=/var/lib/kubeshim
            env:
            - name: TMPDIR
              value: /var/lib/kubeshim
            restartPolicy: Always
            ports:
            - name: kubeshim-admin
              containerPort: 9642
            startupProbe:
              httpGet:
                path: /readyz
                port: 9642
              timeoutSeconds: 5
              periodSeconds: 1
              failureThreshold: 120
            readinessProbe:
              httpGet:
                path: /readyz
                port: 9642
              timeoutSeconds: 5
              periodSeconds: 10
            livenessProbe:
              httpGet:
                path: /healthz
                port: 9642
              timeoutSeconds: 5
              periodSeconds: 10
              failureThreshold: 6
            securityContext:
              runAsNonRoot: true
              runAsUser: 65532
              runAsGroup: 65532
              readOnlyRootFilesystem: true
              allowPrivilegeEscalation: false
              capabilities:
                drop:
                - ALL
              seccompProfile:
                type: RuntimeDefault
            volumeMounts:
            - name: kubeshim-serviceaccount
              mountPath: /var/run/kubeshim
            - name: kubeshim-state
              mountPath: /var/lib/kubeshim
            resources:
              requests:
                cpu: 200m
                memory: 256Mi
              limits:
                cpu: 200m
                memory: 256Mi
          volumes:
          - name: kubeshim-serviceaccount
            emptyDir:
              medium: Memory
          - name: kubeshim-state
            emptyDir:
              medium: Memory
