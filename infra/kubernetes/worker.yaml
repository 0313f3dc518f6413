# A StatefulSet, since a worker's name is also its NATS user, and its disk holds its caches and local volumes.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: worker
spec:
  replicas: 2
  # A rollout still replaces one at a time.
  podManagementPolicy: Parallel
  serviceName: worker
  selector:
    matchLabels: { app.kubernetes.io/name: worker }
  template:
    metadata:
      labels: { app.kubernetes.io/name: worker }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # On SIGTERM a worker takes no more actors, and has 100 s to suspend its own.
      terminationGracePeriodSeconds: 120
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: worker }
      containers:
        - name: torpor
          image: torpor
          command:
            - sh
            - -ec
            - |
              TORPOR_NATS_PASSWORD=$(cat "/etc/torpor/passwords/$TORPOR_WORKER_NAME")
              export TORPOR_NATS_PASSWORD
              exec /opt/torpor/infra/docker/entrypoint.sh worker
          envFrom:
            - configMapRef: { name: settings }
            - secretRef: { name: store }
          env:
            - name: TORPOR_WORKER_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
            - name: TORPOR_WORKER_ADDRESS
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - { name: TORPOR_NATS_URL, value: "tls://nats-0.nats,tls://nats-1.nats,tls://nats-2.nats" }
            - { name: TORPOR_WORKER_PORT, value: "7403" }
            - { name: TORPOR_WORKER_DIRECTORY, value: /var/lib/torpor }
            - { name: TORPOR_START_WAIT_SECONDS, value: "300" }
            # For the operations pages. Tunnels always have mutual TLS.
            - { name: TORPOR_ALLOW_PLAINTEXT, value: "true" }
          ports:
            - { name: tunnels, containerPort: 7403 }
            - { name: operations, containerPort: 7409 }
          # It has no liveness probe, since a restart of the container ends its sandboxes.
          readinessProbe:
            httpGet: { port: operations, path: /readyz }
            periodSeconds: 5
            timeoutSeconds: 5
          # The sandboxes count towards these.
          resources:
            requests: { cpu: "1", memory: 4Gi }
          # gVisor makes namespaces, mounts and cgroups.
          securityContext: { privileged: true, runAsUser: 0, runAsGroup: 0 }
          volumeMounts:
            - { name: authority, mountPath: /etc/torpor/authority, readOnly: true }
            - { name: passwords, mountPath: /etc/torpor/passwords, readOnly: true }
            - { name: data, mountPath: /var/lib/torpor }
      volumes:
        - { name: authority, configMap: { name: authority } }
        - { name: passwords, secret: { secretName: worker-passwords, defaultMode: 0400 } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: worker
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: worker }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: worker }
