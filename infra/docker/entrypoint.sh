#!/bin/sh
# The first process of a container: runs `torpor` with these arguments under an init, which reaps ended sandboxes.
set -eu

# In cgroups version 2, only a cgroup without processes can limit its children. The init would be one.
if [ "${1:-}" = worker ] && [ -w /sys/fs/cgroup/cgroup.procs ]; then
  own=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
  mkdir -p "$own/supervisor"
  echo $$ >"$own/supervisor/cgroup.procs"
  # If this fails, the worker says why it has no limits.
  echo '+memory +cpu' >"$own/cgroup.subtree_control" || true
fi
exec tini -- torpor "$@"
