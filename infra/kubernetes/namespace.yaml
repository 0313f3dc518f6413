apiVersion: v1
kind: Namespace
metadata:
  name: torpor
  labels:
    # For the workers alone. All other pods meet the level "restricted".
    pod-security.kubernetes.io/enforce: privileged
