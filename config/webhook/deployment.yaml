apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubeshim-webhook
  namespace: kubeshim
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: kubeshim-webhook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kubeshim-webhook
        kubeshim/inject: disabled
    spec:
      serviceAccountName: kubeshim-webhook
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: kubeshim-webhook
      containers:
      - name: webhook
        image: kubeshim
        command: [kubeshim]
        args:
        - webhook
        - --listen=0.0.0.0:8443
        - --admin-listen=0.0.0.0:9642
        - --tls-cert-file=/etc/kubeshim/tls/tls.crt
        - --tls-private-key-file=/etc/kubeshim/tls/tls.key
        env:
        - name: KUBESHIM_IMAGE
          value: kubeshim
        ports:
        - name: https
          containerPort: 8443
        - name: kubeshim-admin
          containerPort: 9642
        readinessProbe:
          httpGet: {path: /readyz, port: kubeshim-admin}
          periodSeconds: 5
          timeoutSeconds: 5
        livenessProbe:
          httpGet: {path: /healthz, port: kubeshim-admin}
          timeoutSeconds: 5
          failureThreshold: 6
        lifecycle:
          # The apiserver calls a pod for a moment after it has left the Service.
          preStop:
            exec:
              command: [sleep, "5"]
        resources:
          requests: {cpu: 125m, memory: 128Mi}
          limits: {cpu: 500m, memory: 256Mi}
        securityContext:
          runAsNonRoot: true
          readOnlyRootFilesystem: true
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
          seccompProfile:
            type: RuntimeDefault
        volumeMounts:
        - name: tls
          mountPath: /etc/kubeshim/tls
          readOnly: true
      volumes:
      - name: tls
        secret:
          secretName: kubeshim-webhook-tls
---
apiVersion: v1
kind: Service
metadata:
  name: kubeshim-webhook
  namespace: kubeshim
spec:
  selector:
    app.kubernetes.io/name: kubeshim-webhook
  ports:
  - name: https
    port: 443
    targetPort: https
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kubeshim-webhook
  namespace: kubeshim
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: kubeshim-webhook
