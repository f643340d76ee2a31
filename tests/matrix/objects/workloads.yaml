# Each kind has a minimal and a full object, and perhaps more. A mapping with `$since: N` is left out on releases
# before Kubernetes 1.N, where it would be invalid. `$then` has patches for subresources.
# Fields that a server merely does not know need no mark.

$parts:
  - &labels {app: matrix}
  - &selector
    matchLabels: *labels
    matchExpressions: [{key: app, operator: In, values: [matrix]}]
  - &time "2024-01-02T03:04:05Z"
  - &condition {type: example.com/Custom, status: "True", reason: Because, message: "for <a> & é", lastTransitionTime: *time}
  - &minimal-spec
    containers: [{name: app, image: "app:1"}]
  - &minimal-template {metadata: {labels: *labels}, spec: *minimal-spec}
  - &term
    labelSelector: {matchLabels: {role: cache}}
    topologyKey: zone
    namespaces: [default]
    namespaceSelector: {}
  - &claim
    accessModes: [ReadWriteOnce]
    storageClassName: fast
    volumeMode: Filesystem
    volumeAttributesClassName: gold
    selector: *selector
    resources: {requests: {storage: 1Gi}, limits: {storage: 2Gi}}
    dataSource: {apiGroup: example.com, kind: Backup, name: last}
    dataSourceRef: {apiGroup: example.com, kind: Backup, name: last}
  - &container
    name: app
    image: "app:1"
    imagePullPolicy: Always
    command: [serve]
    args: [--port, "80"]
    workingDir: /srv
    stdin: true
    stdinOnce: true
    tty: true
    terminationMessagePath: /tmp/why
    terminationMessagePolicy: FallbackToLogsOnError
    ports:
      - {name: dns-tcp, containerPort: 53, protocol: TCP, hostPort: 5353, hostIP: 192.0.2.1}
      - {name: dns-udp, containerPort: 53, protocol: UDP}
      - {name: signal, containerPort: 99, protocol: SCTP}
    env:
      - {name: PLAIN, value: "1"}
      - {name: EMPTY}
      - {name: FIELD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
      - {name: LIMIT, valueFrom: {resourceFieldRef: {containerName: app, resource: limits.cpu, divisor: 1m}}}
      - {name: CONFIG, valueFrom: {configMapKeyRef: {name: c, key: k, optional: true}}}
      - {name: SECRET, valueFrom: {secretKeyRef: {name: s, key: k, optional: false}}}
    envFrom: [{prefix: C_, configMapRef: {name: c, optional: true}}, {secretRef: {name: s, optional: true}}]
    resources:
      requests: {cpu: 100m, memory: 64Mi}
      limits: {cpu: "1", memory: 128Mi}
      claims: [{name: gpu, request: one}]
    resizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}]
    volumeMounts:
      - {name: scratch, mountPath: /scratch, subPath: a, mountPropagation: HostToContainer}
      - {name: config, mountPath: /config, readOnly: true, recursiveReadOnly: IfPossible, subPathExpr: $(PLAIN)}
    volumeDevices: [{name: claim, devicePath: /dev/data}]
    livenessProbe:
      httpGet: {path: /live, port: dns-tcp, host: app, scheme: HTTPS, httpHeaders: [{name: X-Probe, value: "1"}]}
      initialDelaySeconds: 1
      terminationGracePeriodSeconds: 5
    readinessProbe: {tcpSocket: {host: app, port: 53}, periodSeconds: 3}
    startupProbe: {exec: {command: ["true"]}, failureThreshold: 30}
    lifecycle:
      postStart: {exec: {command: [warm]}}
      preStop: {$since: 30, sleep: {seconds: 3}}
    securityContext:
      runAsUser: 1000
      runAsGroup: 1000
      runAsNonRoot: true
      privileged: false
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      procMount: Default
      capabilities: {add: [NET_BIND_SERVICE], drop: [ALL]}
      seLinuxOptions: {user: u, role: r, type: t, level: s0}
      seccompProfile: {type: Localhost, localhostProfile: app.json}
      appArmorProfile: {type: Localhost, localhostProfile: app}
      windowsOptions: {gmsaCredentialSpecName: spec, runAsUserName: app}
  - &full-spec
    containers:
      - *container
      - {$since: 24, name: grpc, image: "grpc:1", readinessProbe: {grpc: {port: 9000, service: health}}}
    initContainers:
      - {name: setup, image: "setup:1"}
      - {$since: 29, name: sidecar, image: "proxy:1", restartPolicy: Always, startupProbe: {tcpSocket: {port: 15021}}}
    readinessGates: [{conditionType: example.com/Custom}, {conditionType: Ready}, {conditionType: example.com/Other}]
    schedulingGates: [{name: example.com/wait}]
    resourceClaims: [{name: gpu, resourceClaimName: gpu}, {name: nic, resourceClaimTemplateName: nic}]
    resources: {limits: {cpu: "4", memory: 1Gi}, requests: {cpu: "2", memory: 512Mi}}
    terminationGracePeriodSeconds: 10
    dnsPolicy: None
    dnsConfig: {nameservers: [192.0.2.53], searches: [example.com], options: [{name: ndots, value: "2"}, {name: edns0}]}
    nodeSelector: {disk: ssd}
    serviceAccountName: minimal
    automountServiceAccountToken: false
    shareProcessNamespace: true
    hostUsers: false
    hostname: app
    subdomain: apps
    setHostnameAsFQDN: true
    hostAliases: [{ip: 192.0.2.2, hostnames: [db]}]
    imagePullSecrets: [{name: registry}]
    schedulerName: custom
    priorityClassName: minimal
    runtimeClassName: minimal
    enableServiceLinks: false
    tolerations:
      - {key: spot, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 0}
      - {operator: Exists}
    securityContext:
      runAsUser: 1000
      runAsGroup: 1000
      runAsNonRoot: true
      fsGroup: 2000
      fsGroupChangePolicy: OnRootMismatch
      supplementalGroups: [3000]
      supplementalGroupsPolicy: Strict
      seLinuxChangePolicy: Recursive
      sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]
      seccompProfile: {type: RuntimeDefault}
      appArmorProfile: {type: RuntimeDefault}
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms:
            - matchExpressions: [{key: zone, operator: In, values: [a]}]
              matchFields: [{key: metadata.name, operator: NotIn, values: [old]}]
        preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 1, preference: {matchExpressions: [{key: gpu, operator: Exists}]}}
      podAffinity:
        requiredDuringSchedulingIgnoredDuringExecution: [{<<: *term, matchLabelKeys: [revision]}]
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 5, podAffinityTerm: {<<: *term, mismatchLabelKeys: [tenant]}}
    topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector: *selector
        minDomains: 2
        nodeAffinityPolicy: Honor
        nodeTaintsPolicy: Ignore
        matchLabelKeys: [revision]
    volumes:
      - {name: scratch, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
      - {name: config, configMap: {name: c, optional: true, items: [{key: k, path: p, mode: 256}]}}
      - {name: secret, secret: {secretName: s, defaultMode: 256}}
      - {name: claim, persistentVolumeClaim: {claimName: data, readOnly: true}}
      - {name: host, hostPath: {path: /var/log, type: Directory}}
      - {name: nfs, nfs: {server: nas.example.com, path: /export}}
      - {name: down, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
      - {name: csi, csi: {driver: example.com, fsType: ext4, volumeAttributes: {a: b}, nodePublishSecretRef: {name: s}}}
      - {name: ephemeral, ephemeral: {volumeClaimTemplate: {metadata: {labels: *labels}, spec: *claim}}}
      - {name: no-sources, projected: {sources: null}}
      - name: projected
        projected:
          sources:
            - serviceAccountToken: {audience: vault, expirationSeconds: 3600, path: token}
            - configMap: {name: c}
            - secret: {name: s, optional: true, items: [{key: k, path: p}]}
            - downwardAPI: {items: [{path: cpu, mode: 256, resourceFieldRef: {containerName: app, resource: limits.cpu}}]}
  - &full-template
    metadata: {labels: *labels, annotations: {example.com/note: kept}}
    spec: &template-spec
      <<: *full-spec
      # A pod with its own user namespace cannot have a raw block device.
      containers:
        - {<<: *container, volumeDevices: []}
        - {$since: 24, name: grpc, image: "grpc:1", readinessProbe: {grpc: {port: 9000, service: health}}}
  - &minimal-job
    template: {spec: {<<: *minimal-spec, restartPolicy: Never}}
  - &full-job
    template: {metadata: {labels: *labels}, spec: {<<: *template-spec, restartPolicy: Never}}
    parallelism: 2
    completions: 4
    completionMode: Indexed
    activeDeadlineSeconds: 600
    backoffLimit: 3
    backoffLimitPerIndex: 1
    maxFailedIndexes: 2
    ttlSecondsAfterFinished: 60
    suspend: false
    podReplacementPolicy: Failed
    successPolicy: {rules: [{succeededIndexes: 0-1, succeededCount: 1}]}
    podFailurePolicy:
      rules:
        - {action: FailIndex, onExitCodes: {containerName: app, operator: In, values: [42]}}
        - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
  - &container-status
    name: app
    image: "app:1"
    imageID: ""
    containerID: containerd://1
    ready: true
    started: true
    restartCount: 1
    state: {running: {startedAt: *time}}
    lastState: {terminated: {exitCode: 0, signal: 9, reason: Killed, message: m, startedAt: null, finishedAt: *time}}
    allocatedResources: {cpu: 100m}
    resources: {requests: {cpu: 100m}}
    user: {linux: {uid: 1000, gid: 1000, supplementalGroups: [3000]}}
    volumeMounts: [{name: config, mountPath: /config, readOnly: true, recursiveReadOnly: Enabled}]

v1 Pod:
  minimal: {spec: *minimal-spec}
  full:
    spec: *template-spec
    status:
      observedGeneration: 1
      phase: Running
      reason: Because
      message: running
      hostIP: 192.0.2.1
      hostIPs: [{ip: 192.0.2.1}]
      podIP: 192.0.2.9
      podIPs: [{ip: 192.0.2.9}, {ip: "2001:db8::9"}]
      startTime: *time
      qosClass: Burstable
      conditions:
        - {type: PodReadyToStartContainers, status: "True", observedGeneration: 1}
        - {type: Ready, status: "False", lastProbeTime: null, lastTransitionTime: *time}
        - *condition
        - {type: Initialized, status: "True"}
        - {type: DisruptionTarget, status: "True", reason: EvictionByEvictionAPI}
      containerStatuses: [*container-status]
      initContainerStatuses:
        - {name: setup, image: "setup:1", imageID: "", ready: false, restartCount: 0, state: {waiting: {reason: Pull}}}
      resourceClaimStatuses: [{name: nic, resourceClaimName: nic-1}]
  debugged:
    metadata: {generateName: debugged-}
    spec:
      containers:
        - name: app
          image: "app:1"
          lifecycle: {postStart: {httpGet: {port: 80}}, preStop: {tcpSocket: {port: 80}}}
      os: {name: linux}
      nodeName: full
      hostNetwork: true
      hostPID: true
      hostIPC: true
      activeDeadlineSeconds: 600
      runtimeClassName: full
      volumes:
        - {name: aws, awsElasticBlockStore: {volumeID: v, partition: 1}}
        - {name: azure, azureDisk: {diskName: d, diskURI: "https://disks.example.com/d.vhd"}}
        - {name: files, azureFile: {secretName: s, shareName: s}}
        - {name: ceph, cephfs: {monitors: [ceph.example.com]}}
        - {name: cinder, cinder: {volumeID: v}}
        - {name: fc, fc: {wwids: [w]}}
        - {name: flex, flexVolume: {driver: example.com/flex, options: {a: b}}}
        - {name: gce, gcePersistentDisk: {pdName: d}}
        - {name: git, gitRepo: {repository: "https://git.example.com/a"}}
        - {name: gluster, glusterfs: {endpoints: e, path: p}}
        - {name: iscsi, iscsi: {targetPortal: iscsi.example.com, iqn: "iqn.2001-04.com.example:a", lun: 0}}
        - {name: rbd, rbd: {monitors: [ceph.example.com], image: i}}
        - {name: vsphere, vsphereVolume: {volumePath: p}}
    $then:
      ephemeralcontainers: {spec: {ephemeralContainers: [{name: debug, image: "debug:1", targetContainerName: app, tty: true}]}}
    status:
      ephemeralContainerStatuses: [{<<: *container-status, name: debug}]

v1 PodTemplate:
  minimal: {template: *minimal-template}
  full: {template: {metadata: {labels: *labels}, spec: {<<: *full-spec, hostUsers: true}}}

v1 ReplicationController:
  minimal: {spec: {template: *minimal-template}}
  full:
    spec: {replicas: 2, minReadySeconds: 1, selector: *labels, template: *full-template}
    status: &replicas
      {replicas: 2, fullyLabeledReplicas: 2, readyReplicas: 1, availableReplicas: 1, observedGeneration: 1, conditions: [*condition]}

v1 PersistentVolumeClaim:
  minimal: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  full:
    spec: {<<: *claim, volumeName: full}
    status:
      phase: Bound
      accessModes: [ReadWriteOnce]
      capacity: {storage: 1Gi}
      allocatedResources: {storage: 2Gi}
      allocatedResourceStatuses: {storage: NodeResizePending}
      currentVolumeAttributesClassName: silver
      modifyVolumeStatus: {targetVolumeAttributesClassName: gold, status: InProgress}
      conditions: [{type: ModifyingVolume, status: "True"}, {type: Resizing, status: "True"}, *condition]

apps/v1 Deployment:
  minimal: {spec: {selector: {matchLabels: *labels}, template: *minimal-template}}
  full:
    spec:
      replicas: 0
      selector: *selector
      template: *full-template
      strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2, maxUnavailable: 10%}}
      minReadySeconds: 5
      revisionHistoryLimit: 3
      progressDeadlineSeconds: 100
      paused: true
    status:
      {observedGeneration: 1, replicas: 2, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1,
       unavailableReplicas: 1, collisionCount: 1, conditions: [{<<: *condition, lastUpdateTime: *time}]}

apps/v1 ReplicaSet:
  minimal: {spec: {selector: {matchLabels: *labels}, template: *minimal-template}}
  full:
    spec: {replicas: 2, minReadySeconds: 1, selector: *selector, template: *full-template}
    status: *replicas

apps/v1 DaemonSet:
  minimal: {spec: {selector: {matchLabels: *labels}, template: *minimal-template}}
  full:
    spec:
      selector: *selector
      template: *full-template
      updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
      minReadySeconds: 5
      revisionHistoryLimit: 3
    status:
      {currentNumberScheduled: 2, numberMisscheduled: 0, desiredNumberScheduled: 2, numberReady: 1, numberAvailable: 1,
       numberUnavailable: 1, updatedNumberScheduled: 1, observedGeneration: 1, collisionCount: 1, conditions: [*condition]}

apps/v1 StatefulSet:
  minimal: {spec: {selector: {matchLabels: *labels}, template: *minimal-template}}
  full:
    spec:
      replicas: 2
      serviceName: full
      selector: *selector
      template: *full-template
      volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]
      podManagementPolicy: Parallel
      updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}
      revisionHistoryLimit: 3
      minReadySeconds: 5
      persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete, whenScaled: Retain}
      ordinals: {start: 1}
    status:
      {observedGeneration: 1, replicas: 2, readyReplicas: 1, currentReplicas: 1, updatedReplicas: 1, availableReplicas: 1,
       currentRevision: a, updateRevision: b, collisionCount: 1, conditions: [*condition]}

apps/v1 ControllerRevision:
  minimal: {revision: 0, data: {}}
  full: {revision: 2, data: {spec: {template: {$patch: replace, metadata: {creationTimestamp: null}, spec: *minimal-spec}}}}

batch/v1 Job:
  minimal: {spec: *minimal-job}
  full:
    spec: {<<: *full-job, managedBy: example.com/queue}
    status:
      startTime: *time
      completionTime: "2024-01-02T04:04:05Z"
      succeeded: 2
      failed: 1
      ready: 0
      terminating: 0
      completedIndexes: 0,1
      failedIndexes: "2"
      uncountedTerminatedPods: {}
      conditions:
        - {type: SuccessCriteriaMet, status: "True", lastProbeTime: *time}
        - {type: Complete, status: "True"}
        - *condition

batch/v1 CronJob:
  minimal: {spec: {schedule: "@daily", jobTemplate: {spec: *minimal-job}}}
  full:
    spec:
      schedule: "*/5 * * * *"
      timeZone: Etc/UTC
      startingDeadlineSeconds: 30
      concurrencyPolicy: Forbid
      suspend: true
      successfulJobsHistoryLimit: 0
      failedJobsHistoryLimit: 5
      jobTemplate: {metadata: {labels: *labels}, spec: *full-job}
    status: {active: [{kind: Job, name: full, namespace: matrix}], lastScheduleTime: *time, lastSuccessfulTime: *time}

policy/v1 PodDisruptionBudget:
  minimal: {}
  full:
    spec: {maxUnavailable: 25%, selector: *selector, unhealthyPodEvictionPolicy: AlwaysAllow}
    status:
      {observedGeneration: 1, disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy: 2, expectedPods: 2,
       disruptedPods: {full: *time}, conditions: [{<<: *condition, observedGeneration: 1}]}
  all-pods: {spec: {minAvailable: 1, selector: {}}}

autoscaling/v2 HorizontalPodAutoscaler:
  minimal: {spec: {scaleTargetRef: &scaled {apiVersion: apps/v1, kind: Deployment, name: full}, maxReplicas: 2}}
  full:
    spec:
      scaleTargetRef: *scaled
      minReplicas: 2
      maxReplicas: 9
      metrics:
        - {type: Pods, pods: {metric: &metric {name: rate, selector: *selector}, target: &average {type: AverageValue, averageValue: 1k}}}
        - {type: Object, object: {describedObject: *scaled, metric: *metric, target: {type: Value, value: "5"}}}
        - {type: External, external: {metric: *metric, target: *average}}
        - {$since: 27, type: ContainerResource, containerResource: {name: memory, container: app, target: *average}}
        - &cpu {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 70}}}
      behavior:
        scaleUp: {stabilizationWindowSeconds: 0, selectPolicy: Min, policies: [{type: Pods, value: 2, periodSeconds: 60}]}
        scaleDown: {selectPolicy: Disabled, policies: [{type: Percent, value: 10, periodSeconds: 60}]}
    status:
      observedGeneration: 1
      lastScaleTime: *time
      currentReplicas: 2
      desiredReplicas: 3
      conditions: [*condition]
      currentMetrics:
        - {type: Resource, resource: {name: cpu, current: {averageUtilization: 80, averageValue: 80m}}}
        - {type: Pods, pods: {metric: *metric, current: {averageValue: "900"}}}
        - {type: Object, object: {describedObject: *scaled, metric: *metric, current: {value: "4"}}}
        - {type: External, external: {metric: *metric, current: {value: "7", averageValue: "3"}}}
        - {$since: 27, type: ContainerResource, containerResource: {name: memory, container: app, current: {averageValue: 1Mi}}}
  cpu-first:
    spec: {scaleTargetRef: *scaled, maxReplicas: 2, metrics: [*cpu, {type: Pods, pods: {metric: *metric, target: *average}}]}
