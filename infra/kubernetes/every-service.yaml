# What the gateway, the router and the other services have in common. It is merged into each Deployment.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-service
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: torpor
          image: torpor
          env:
            - name: TORPOR_NATS_URL
              value: tls://torpor@nats-0.nats,tls://torpor@nats-1.nats,tls://torpor@nats-2.nats
            - name: TORPOR_NATS_PASSWORD
              valueFrom: { secretKeyRef: { name: nats, key: password } }
          ports:
            - { name: operations, containerPort: 7409 }
          readinessProbe:
            httpGet: { port: operations, path: /readyz }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { port: operations, path: /healthz }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: { cpu: 250m, memory: 384Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: authority, mountPath: /etc/torpor/authority, readOnly: true }
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: authority, configMap: { name: authority } }
        - { name: scratch, emptyDir: {} }
