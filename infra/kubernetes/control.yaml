# The services that face no client. They alone are given the master key.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: control
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: control }
  template:
    metadata:
      labels: { app.kubernetes.io/name: control }
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: control }
      containers:
        - name: torpor
          args: [serve, actor-workflows, scheduler, worker-registry, tag-gc, identity, stacks]
          envFrom:
            - configMapRef: { name: settings }
            - secretRef: { name: databases }
            - secretRef: { name: store }
            - secretRef: { name: identity }
          env:
            # They listen for the operations pages alone.
            - { name: TORPOR_ALLOW_PLAINTEXT, value: "true" }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: control
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: control }
