# Put the references that these print in the places of the images. The first needs Redis 7 or later on the PATH.
#   torpor image pack examples/blueprints/redis-app/redis --with sh cat grep mv redis-server redis-cli
#   npm install --prefix examples/blueprints/redis-app/app
#   torpor image pack examples/blueprints/redis-app/app --with node
kind: ActorTemplate
metadata: { atespace: demo, name: redis }
containers:
  - name: redis
    image: REDIS_IMAGE
    command: [sh, start.sh]
    volumeMounts: [{ name: data, mountPath: /data }]
volumes: [{ name: data, durableDir: {} }]
snapshotConfig: { storageLocation: "torpor://default" }
sandboxConfig: { sandboxClass: SANDBOX_CLASS_GVISOR, configName: gvisor-default }
---
kind: ActorTemplate
metadata: { atespace: demo, name: visits }
containers:
  - name: app
    image: APP_IMAGE
    command: [node, server.js]
    wakeupProbe: { httpGet: { path: /healthz, port: 80 } }
snapshotConfig: { storageLocation: "torpor://default" }
sandboxConfig: { sandboxClass: SANDBOX_CLASS_GVISOR, configName: gvisor-default }
