#!/bin/sh
# Puts the tools that check docker-compose.yml and infra/ where the tests find them.
# It needs Debian and micromamba.
set -eu
tools="${XDG_CACHE_HOME:-$HOME/.cache}/torpor-ci/deployment"
[ ! -e "$tools/complete" ] || exit 0
if ! command -v micromamba >/dev/null; then
  echo 'The checks of the deployment files need micromamba, to install their tools from conda-forge.' >&2
  exit 1
fi

rm -rf "$tools"
# They are Go programs, and need none of what they would pull in, such as a kubelet.
micromamba create --yes --quiet --no-deps --prefix "$tools" --channel conda-forge \
  docker-compose etcd kubernetes-client kubernetes-server

# conda-forge has no promtool. Debian's Prometheus is only unpacked, since installed it would listen on every address.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
# Root's apt downloads as this user.
[ "$(id -u)" != 0 ] || chown _apt .
if ! apt-get download prometheus; then
  # The package lists are missing or stale.
  if [ "$(id -u)" = 0 ]; then apt-get update; else sudo apt-get update; fi || true
  apt-get download prometheus
fi
dpkg-deb --extract prometheus_*.deb .
# Since Debian 13 it is a package of its own.
[ -e usr/bin/promtool ] || { apt-get download promtool && dpkg-deb --extract promtool_*.deb .; }
cp usr/bin/prometheus usr/bin/promtool "$tools/bin"
touch "$tools/complete"
