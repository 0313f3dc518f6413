# Torpor on Kubernetes, without its secrets. kubernetes/make-site.sh writes an overlay that has them.
# This file lies here because a kustomization may read only files below it, and it needs those of NATS.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: torpor

resources:
  - kubernetes/namespace.yaml
  - kubernetes/nats.yaml
  - kubernetes/gateway.yaml
  - kubernetes/router.yaml
  - kubernetes/control.yaml
  - kubernetes/worker.yaml
  - kubernetes/network-policies.yaml

patches:
  - path: kubernetes/every-service.yaml
    target: { kind: Deployment }

configMapGenerator:
  - name: nats
    files: [nats.conf, nats-cluster.conf, nats-cluster-tls.conf]
  - name: settings
    literals:
      - TORPOR_LISTEN_ADDRESS=0.0.0.0
      - TORPOR_OPERATIONS_PORT=7409
      - TORPOR_NATS_REPLICAS=3
      - TORPOR_BOOTSTRAP=never
      - NODE_EXTRA_CA_CERTS=/etc/torpor/authority/ca.pem
