# The notation is that of workloads.yaml. Every address here is reserved for documentation, and nothing dials one:
# webhooks and policies match a resource that does not exist.

$parts:
  - &selector
    matchLabels: {app: matrix}
    matchExpressions: [{key: tier, operator: NotIn, values: [test]}]
  - &time "2024-01-02T03:04:05Z"
  - &micro-time "2024-01-02T03:04:05.000000Z"
  - &condition {type: example.com/Custom, status: "True", reason: Because, message: custom, lastTransitionTime: *time}
  - &pod {apiVersion: v1, kind: Pod, namespace: matrix, name: full, uid: "1", resourceVersion: "1", fieldPath: spec}
  - &secret {name: s, namespace: matrix}
  - &node-selector {nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]}
  - &role {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: minimal}
  - &subjects
    - {kind: User, name: someone}
    - {kind: Group, name: some-group}
    - {kind: ServiceAccount, name: full, namespace: matrix}
  - &policy-rule {apiGroups: [""], resources: [pods, pods/log], resourceNames: [full], verbs: [get]}
  - &service {namespace: matrix, name: absent, port: 8443}
  - &match {apiGroups: [absent.example.com], apiVersions: [v1], resources: [nothings], operations: [CREATE], scope: "*"}
  - &minimal-webhook
    {name: a.example.com, clientConfig: {url: "https://hooks.example.com"}, sideEffects: None, admissionReviewVersions: [v1]}
  - &full-webhook
    name: b.example.com
    clientConfig: {service: {<<: *service, path: /check}, caBundle: Y2E=}
    rules: [*match]
    failurePolicy: Ignore
    matchPolicy: Exact
    namespaceSelector: *selector
    objectSelector: *selector
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    admissionReviewVersions: [v1, v1beta1]
    matchConditions: [{name: never, expression: "false"}]
  - &match-resources
    resourceRules: [{<<: *match, resourceNames: [one]}]
    excludeResourceRules: [*match]
    namespaceSelector: *selector
    objectSelector: *selector
    matchPolicy: Exact
  - &device-selectors [{cel: {expression: 'device.driver == "example.com"'}}]
  - &opaque {driver: example.com, parameters: {mode: fast}}
  - &devices
    requests:
      - {name: one, exactly: {deviceClassName: full, selectors: *device-selectors, allocationMode: ExactCount, count: 1}}
      - {name: any, firstAvailable: [{name: big, deviceClassName: full, allocationMode: All}]}
    constraints: [{requests: [one], matchAttribute: example.com/model}]
    config: [{requests: [one], opaque: *opaque}]

v1 Namespace:
  minimal: {}
  full:
    spec: {finalizers: [kubernetes, example.com/sweep]}
    status: {phase: Active, conditions: [*condition, {type: NamespaceContentRemaining, status: "False"}]}

v1 Node:
  minimal: {}
  full:
    spec:
      podCIDR: 192.0.2.0/24
      podCIDRs: [192.0.2.0/24, "2001:db8::/64"]
      providerID: example://full
      unschedulable: true
      taints: [{key: spot, value: "yes", effect: NoExecute, timeAdded: *time}]
    status:
      capacity: {cpu: "4", example.com/gpu: "1"}
      allocatable: {cpu: 3900m, example.com/gpu: "1"}
      phase: Running
      conditions: [{type: KernelDeadlock, status: "False"}, {type: Ready, status: "True", lastHeartbeatTime: *time}, *condition]
      addresses: [{type: example.com/Overlay, address: 192.0.2.2}, {type: InternalIP, address: 192.0.2.1}]
      daemonEndpoints: {kubeletEndpoint: {Port: 10250}}
      nodeInfo: {architecture: arm64, operatingSystem: linux, kubeletVersion: v1.34.0, swap: {capacity: 1024}}
      images: [{names: ["app:1"], sizeBytes: 5000000000}, {names: null, sizeBytes: 1}]
      volumesInUse: [one]
      volumesAttached: [{name: one, devicePath: ""}]
      runtimeHandlers: [{name: runc, features: {recursiveReadOnlyMounts: true, userNamespaces: true}}]
      features: {supplementalGroupsPolicy: true}

v1 ConfigMap:
  minimal: {}
  full: {data: {text: "a <b> & é\n", empty: "", date: *time}, binaryData: {bytes: AAEC/w==}, immutable: true}

v1 Secret:
  minimal: {}
  full: {type: example.com/custom, data: {key: AAEC/w==, empty: ""}, immutable: true}

v1 ServiceAccount:
  minimal: {}
  full: {secrets: [{name: s}], imagePullSecrets: [{name: registry}], automountServiceAccountToken: false}

v1 Service:
  minimal: {spec: {ports: [{port: 80}]}}
  full:
    spec:
      type: LoadBalancer
      selector: {app: matrix}
      ports:
        - {name: dns, port: 53, protocol: TCP, targetPort: dns-tcp, appProtocol: example.com/dns}
        - {$since: 24, name: dns-udp, port: 53, protocol: UDP, targetPort: 5353, appProtocol: example.com/udp}
      externalIPs: [192.0.2.10]
      loadBalancerIP: 192.0.2.11
      loadBalancerSourceRanges: [192.0.2.0/24]
      loadBalancerClass: example.com/internal
      allocateLoadBalancerNodePorts: false
      externalTrafficPolicy: Local
      internalTrafficPolicy: Local
      trafficDistribution: PreferClose
      ipFamilyPolicy: PreferDualStack
      publishNotReadyAddresses: true
      sessionAffinity: ClientIP
      sessionAffinityConfig: {clientIP: {timeoutSeconds: 60}}
    status:
      conditions: [*condition]
      loadBalancer:
        ingress: [{ip: 192.0.2.11, ipMode: Proxy, ports: [{port: 53, protocol: TCP, error: example.com/Busy}]}]
  external: {spec: {type: ExternalName, externalName: db.example.com}}

v1 Endpoints:
  minimal: {}
  full:
    subsets:
      - addresses: [{ip: 192.0.2.9, hostname: app, nodeName: full, targetRef: *pod}]
        notReadyAddresses: [{ip: 192.0.2.8}]
        ports: [{name: web, port: 80, appProtocol: http}]

v1 Event:
  minimal: {involvedObject: {namespace: matrix}}
  full:
    involvedObject: *pod
    related: *pod
    reason: Pulled
    message: pulled
    action: Pull
    type: Normal
    source: {component: kubelet, host: full}
    firstTimestamp: *time
    lastTimestamp: *time
    count: 2
    eventTime: *micro-time
    series: {count: 2, lastObservedTime: "2024-01-02T03:04:06.120000Z"}
    reportingComponent: example.com/kubelet
    reportingInstance: full
  old-style: {involvedObject: *pod, reason: Pulled, type: Normal, firstTimestamp: *time, lastTimestamp: *time, count: 1}

v1 LimitRange:
  minimal: {}
  full:
    spec:
      limits:
        - type: Container
          min: {cpu: 1m}
          max: {cpu: "64"}
          default: {cpu: "1"}
          defaultRequest: {cpu: 100m}
          maxLimitRequestRatio: {cpu: "100"}
        - {type: PersistentVolumeClaim, min: {storage: 1Mi}}
  custom-type: {spec: {limits: [{type: example.com/Image, max: {example.com/layers: "9"}}]}}

v1 ResourceQuota:
  minimal: {}
  full:
    spec:
      hard: {pods: "100"}
      scopes: [Terminating, CrossNamespacePodAffinity]
      scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [full]}]}
    status: {hard: {pods: "100"}, used: {pods: "0"}}
  new-scope:
    $since: 34
    spec:
      hard: {persistentvolumeclaims: "100"}
      scopeSelector: {matchExpressions: [{scopeName: VolumeAttributesClass, operator: In, values: [tin]}]}

v1 PersistentVolume:
  minimal: {spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}}}
  full:
    spec:
      capacity: {storage: 1Gi}
      accessModes: [ReadWriteOnce, ReadOnlyMany]
      claimRef: {kind: PersistentVolumeClaim, namespace: matrix, name: full}
      persistentVolumeReclaimPolicy: Delete
      storageClassName: fast
      volumeAttributesClassName: gold
      volumeMode: Block
      mountOptions: [noatime]
      nodeAffinity: {required: *node-selector}
      csi:
        driver: example.com
        volumeHandle: two
        readOnly: true
        fsType: ext4
        volumeAttributes: {a: b}
        controllerPublishSecretRef: *secret
        controllerExpandSecretRef: *secret
        nodeStageSecretRef: *secret
        nodePublishSecretRef: *secret
        nodeExpandSecretRef: *secret
    status: {phase: Bound, reason: Because, message: bound, lastPhaseTransitionTime: *time}

admissionregistration.k8s.io/v1 MutatingWebhookConfiguration:
  minimal: {}
  full: {webhooks: [*minimal-webhook, {<<: *full-webhook, reinvocationPolicy: IfNeeded}]}

admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration:
  minimal: {}
  full: {webhooks: [*minimal-webhook, *full-webhook]}

admissionregistration.k8s.io/v1 ValidatingAdmissionPolicy:
  minimal: {spec: {matchConstraints: {resourceRules: [*match]}, validations: [{expression: "true"}]}}
  full:
    spec:
      paramKind: {apiVersion: v1, kind: ConfigMap}
      matchConstraints: *match-resources
      matchConditions: [{name: never, expression: "false"}]
      variables: [{name: fine, expression: "true"}]
      validations: [{expression: variables.fine, message: not fine, messageExpression: "'no'", reason: Forbidden}]
      auditAnnotations: [{key: seen, valueExpression: "'yes'"}]
      failurePolicy: Ignore
    status:
      observedGeneration: 1
      typeChecking: {expressionWarnings: [{fieldRef: "spec.validations[0].expression", warning: unchecked}]}
      conditions: [*condition]

admissionregistration.k8s.io/v1 ValidatingAdmissionPolicyBinding:
  minimal: {spec: {policyName: minimal, validationActions: [Audit]}}
  full:
    spec:
      policyName: full
      paramRef: {namespace: matrix, selector: *selector, parameterNotFoundAction: Allow}
      matchResources: *match-resources
      validationActions: [Warn, Audit]

apiextensions.k8s.io/v1 CustomResourceDefinition:
  minimal:
    metadata: {name: minimals.matrix.example.com}
    spec:
      group: matrix.example.com
      scope: Cluster
      names: {plural: minimals, kind: Minimal}
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  full:
    metadata: {name: fulls.matrix.example.com}
    spec:
      group: matrix.example.com
      scope: Namespaced
      names: {plural: fulls, singular: full, kind: Full, listKind: FullList, shortNames: [fu], categories: [samples]}
      conversion:
        strategy: Webhook
        webhook: {conversionReviewVersions: [v1], clientConfig: {service: {<<: *service, path: /convert}}}
      versions:
        - name: v1beta1
          served: true
          storage: false
          deprecated: true
          deprecationWarning: use v1
          schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
        - name: v1
          served: true
          storage: true
          selectableFields: [{jsonPath: .spec.tier}]
          additionalPrinterColumns: [{name: Size, type: integer, format: int32, priority: 1, description: d, jsonPath: .spec.size}]
          subresources:
            status: {}
            scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size, labelSelectorPath: .status.selector}
          schema:
            openAPIV3Schema:
              type: object
              description: A sample.
              properties:
                status: {type: object, x-kubernetes-preserve-unknown-fields: true}
                spec:
                  type: object
                  required: [size]
                  x-kubernetes-validations: [{rule: self.size >= 0, message: negative, reason: FieldValueInvalid, fieldPath: .size}]
                  properties:
                    size: {type: integer, minimum: 0, maximum: 10, exclusiveMaximum: true, multipleOf: 1, default: 1}
                    ratio: {type: number, minimum: 0.5, example: 1.5, nullable: true}
                    tier: {type: string, enum: [Gold, Silver], pattern: "^[A-Z]", minLength: 1, maxLength: 9, title: Tier}
                    port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}]}
                    labels: {type: object, additionalProperties: {type: string}, maxProperties: 9, x-kubernetes-map-type: atomic}
                    pod: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
                    parts:
                      type: array
                      maxItems: 9
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items: {type: object, required: [name], properties: {name: {type: string, not: {enum: [none]}}}}

apiregistration.k8s.io/v1 APIService:
  minimal:
    metadata: {name: v1.minimal.example.com}
    spec: {group: minimal.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}
  full:
    metadata: {name: v1.full.example.com}
    spec: {group: full.example.com, version: v1, groupPriorityMinimum: 9, versionPriority: 9, service: *service, insecureSkipTLSVerify: true}

certificates.k8s.io/v1 CertificateSigningRequest:
  minimal: {spec: {request: $request, signerName: example.com/signer, usages: [client auth]}}
  full:
    spec: {request: $request, signerName: example.com/signer, usages: [digital signature, server auth], expirationSeconds: 3600}
    $then:
      approval:
        status:
          conditions: [{<<: *condition, lastUpdateTime: *time}, {type: Approved, status: "True", reason: Because}]

coordination.k8s.io/v1 Lease:
  minimal: {}
  full:
    spec: {holderIdentity: one, leaseDurationSeconds: 15, leaseTransitions: 0, acquireTime: *micro-time, renewTime: "2024-01-02T03:04:06.120000Z"}

discovery.k8s.io/v1 EndpointSlice:
  minimal: {addressType: IPv4}
  full:
    addressType: IPv6
    ports: [{name: web, port: 80, protocol: TCP, appProtocol: http}, {name: ""}]
    endpoints:
      - addresses: ["2001:db8::9"]
        conditions: {ready: true, serving: true, terminating: false}
        hostname: app
        nodeName: full
        zone: a
        targetRef: *pod
        hints: {forZones: [{name: a}], forNodes: [{name: full}]}

flowcontrol.apiserver.k8s.io/v1 FlowSchema: &flow-schemas
  minimal: {spec: {priorityLevelConfiguration: {name: catch-all}}}
  full:
    spec:
      priorityLevelConfiguration: {name: catch-all}
      matchingPrecedence: 9000
      distinguisherMethod: {type: ByNamespace}
      rules:
        - subjects:
            - {kind: User, user: {name: someone}}
            - {kind: Group, group: {name: some-group}}
            - {kind: ServiceAccount, serviceAccount: {name: full, namespace: matrix}}
          resourceRules: [{verbs: [get], apiGroups: [""], resources: [pods], namespaces: [matrix], clusterScope: true}]
          nonResourceRules: [{verbs: [get], nonResourceURLs: [/absent]}]
flowcontrol.apiserver.k8s.io/v1beta2 FlowSchema: *flow-schemas

flowcontrol.apiserver.k8s.io/v1 PriorityLevelConfiguration: &priority-levels
  minimal: {spec: {type: Limited, limited: {limitResponse: {type: Reject}}}}
  full:
    spec:
      type: Limited
      limited:
        assuredConcurrencyShares: 5
        nominalConcurrencyShares: 5
        lendablePercent: 10
        borrowingLimitPercent: 20
        limitResponse: {type: Queue, queuing: {queues: 8, handSize: 2, queueLengthLimit: 10}}
    status: {conditions: [*condition]}
flowcontrol.apiserver.k8s.io/v1beta2 PriorityLevelConfiguration: *priority-levels

networking.k8s.io/v1 Ingress:
  minimal: {spec: {defaultBackend: &backend {service: {name: full, port: {number: 80}}}}}
  full:
    spec:
      ingressClassName: full
      defaultBackend: *backend
      tls: [{hosts: [example.com], secretName: tls}]
      rules:
        - host: example.com
          http:
            paths:
              - {path: /a, pathType: Prefix, backend: {service: {name: full, port: {name: web}}}}
              - {path: /a, pathType: Exact, backend: *backend}
              - {pathType: ImplementationSpecific, backend: *backend}
    status: {loadBalancer: {ingress: [{ip: 192.0.2.11, hostname: lb.example.com, ports: [{port: 443, protocol: TCP}]}]}}
  resource-backend: {spec: {defaultBackend: {resource: {apiGroup: example.com, kind: Bucket, name: pages}}}}

networking.k8s.io/v1 IngressClass:
  minimal: {spec: {controller: example.com/ingress}}
  full:
    spec:
      controller: example.com/ingress
      parameters: {apiGroup: example.com, kind: Settings, name: one, scope: Namespace, namespace: matrix}

networking.k8s.io/v1 NetworkPolicy:
  minimal: {}
  full:
    spec:
      podSelector: *selector
      policyTypes: [Ingress, Egress]
      ingress:
        - from: [{podSelector: {}, namespaceSelector: *selector}, {ipBlock: {cidr: 192.0.2.0/24, except: [192.0.2.0/28]}}]
          ports: [{port: web}, {port: 8000, endPort: 9000, protocol: UDP}]
      egress: [{}, {to: [{namespaceSelector: {}}], ports: [{protocol: SCTP}]}]

networking.k8s.io/v1 IPAddress:
  minimal: {metadata: {name: 192.0.2.20}, spec: {parentRef: {resource: nodes, name: full}}}
  full: {metadata: {name: 192.0.2.21}, spec: {parentRef: {group: example.com, resource: gates, namespace: matrix, name: one}}}

networking.k8s.io/v1 ServiceCIDR:
  minimal: {spec: {cidrs: [198.51.100.0/28]}}
  full: {spec: {cidrs: [203.0.113.0/28, "2001:db8:1::/112"]}, status: {conditions: [*condition]}}

node.k8s.io/v1 RuntimeClass:
  minimal: {handler: runc}
  full:
    handler: kata
    overhead: {podFixed: {cpu: 250m}}
    scheduling: {nodeSelector: {kata: "yes"}, tolerations: [{key: kata, operator: Exists}]}

policy/v1beta1 PodSecurityPolicy:
  minimal:
    spec: &any-pod {seLinux: {rule: RunAsAny}, runAsUser: {rule: RunAsAny}, supplementalGroups: {rule: RunAsAny}, fsGroup: {rule: RunAsAny}}
  full:
    spec:
      <<: *any-pod
      runAsGroup: {rule: MustRunAs, ranges: [{min: 0, max: 9}]}
      volumes: [csi, ephemeral, hostPath]
      hostPorts: [{min: 0, max: 80}]
      requiredDropCapabilities: [ALL]
      allowPrivilegeEscalation: false
      allowedHostPaths: [{pathPrefix: /var/log, readOnly: true}]
      allowedCSIDrivers: [{name: example.com}]
      allowedProcMountTypes: [Default]
      forbiddenSysctls: ["*"]
      runtimeClass: {allowedRuntimeClassNames: [full], defaultRuntimeClassName: full}

rbac.authorization.k8s.io/v1 Role:
  minimal: {}
  full: {rules: [*policy-rule]}

rbac.authorization.k8s.io/v1 ClusterRole:
  minimal: {}
  full: {rules: [*policy-rule, {nonResourceURLs: [/absent], verbs: [get]}], aggregationRule: {clusterRoleSelectors: [*selector]}}

rbac.authorization.k8s.io/v1 RoleBinding:
  minimal: {roleRef: *role}
  full: {roleRef: *role, subjects: *subjects}

rbac.authorization.k8s.io/v1 ClusterRoleBinding:
  minimal: {roleRef: *role}
  full: {roleRef: *role, subjects: *subjects}

resource.k8s.io/v1 DeviceClass:
  minimal: {}
  full: {spec: {selectors: *device-selectors, config: [{opaque: *opaque}]}}

resource.k8s.io/v1 ResourceClaim:
  minimal: {}
  full:
    spec: {devices: *devices}
    status:
      allocation:
        nodeSelector: *node-selector
        devices:
          results: [{request: one, driver: example.com, pool: main, device: gpu-0}]
          config: [{source: FromClaim, requests: [one], opaque: *opaque}]
      reservedFor: [{resource: pods, name: full, uid: "1"}]
      devices:
        - {driver: example.com, pool: main, device: gpu-0, conditions: [*condition], data: {a: 1}, networkData: {interfaceName: eth1}}

resource.k8s.io/v1 ResourceClaimTemplate:
  minimal: {}
  full: {spec: {metadata: {labels: {app: matrix}}, spec: {devices: *devices}}}

resource.k8s.io/v1 ResourceSlice:
  minimal: {spec: {driver: example.com, pool: {name: main, resourceSliceCount: 1}, allNodes: true}}
  full:
    spec:
      driver: example.com
      pool: {name: main, generation: 2, resourceSliceCount: 1}
      nodeSelector: *node-selector
      devices:
        - name: gpu-0
          attributes: {model: {string: big}, cores: {int: 8}, shared: {bool: false}, firmware: {version: 1.2.3}}
          capacity: {memory: {value: 8Gi}}

scheduling.k8s.io/v1 PriorityClass:
  minimal: {value: 0}
  full: {value: -5, description: may wait, preemptionPolicy: Never}

storage.k8s.io/v1 StorageClass:
  minimal: {provisioner: example.com}
  full:
    provisioner: example.com
    parameters: {type: ssd}
    reclaimPolicy: Retain
    mountOptions: [noatime]
    allowVolumeExpansion: true
    volumeBindingMode: WaitForFirstConsumer
    allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [a]}]}]

storage.k8s.io/v1 VolumeAttributesClass:
  minimal: {driverName: example.com, parameters: {iops: "1"}}
  full: {driverName: example.com, parameters: {iops: "500", type: ssd}}

storage.k8s.io/v1 VolumeAttachment:
  minimal: {spec: {attacher: example.com, nodeName: full, source: {persistentVolumeName: full}}}
  full:
    spec: {attacher: example.com, nodeName: full, source: {inlineVolumeSpec: {accessModes: [ReadWriteOnce], csi: {driver: example.com, volumeHandle: one}}}}
    status:
      attached: true
      attachmentMetadata: {device: /dev/data}
      attachError: {time: *time, message: slow, errorCode: 8}
      detachError: {time: *time, message: busy}

storage.k8s.io/v1 CSIDriver:
  minimal: {}
  full:
    spec:
      attachRequired: false
      podInfoOnMount: true
      volumeLifecycleModes: [Persistent, Ephemeral]
      storageCapacity: true
      fsGroupPolicy: File
      tokenRequests: [{audience: "", expirationSeconds: 3600}]
      requiresRepublish: true
      seLinuxMount: true
      nodeAllocatableUpdatePeriodSeconds: 60

storage.k8s.io/v1 CSINode:
  minimal: {}
  full: {spec: {drivers: [{name: example.com, nodeID: full, topologyKeys: [zone], allocatable: {count: 16}}, {name: b.example.com, nodeID: full}]}}

storage.k8s.io/v1 CSIStorageCapacity: &capacities
  minimal: {storageClassName: full}
  full: {storageClassName: full, nodeTopology: *selector, capacity: 1Ti, maximumVolumeSize: 100Gi}
storage.k8s.io/v1beta1 CSIStorageCapacity: *capacities
