# Put the reference that `torpor image pack examples/counter --with node` prints in the place of the image.
kind: ActorTemplate
metadata: { atespace: demo, name: counter }
containers:
  - name: app
    image: IMAGE
    command: [node, server.js]
    wakeupProbe: { httpGet: { path: /healthz, port: 80 } }
    volumeMounts: [{ name: data, mountPath: /data }]
volumes: [{ name: data, durableDir: {} }]
snapshotConfig: { storageLocation: "torpor://default" }
sandboxConfig: { sandboxClass: SANDBOX_CLASS_GVISOR, configName: gvisor-default }
