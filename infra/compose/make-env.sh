#!/bin/sh
# Adds the secrets that docker-compose.yml needs to .env beside it, or to the file given. It keeps those that are there.
set -eu
file=${1:-$(dirname "$0")/../../.env}
if [ -e "$file" ] && [ "$(tr -cd '\000' <"$file" | wc -c)" -gt 0 ]; then
  echo "error: $file seems to be UTF-16, which Compose cannot read. Save it as UTF-8." >&2
  exit 2
fi
umask 077
touch "$file"
chmod go= "$file"
# An editor may have left the last line open.
[ -z "$(tail -c 1 "$file")" ] || echo >>"$file"

for name in ROOT_TOKEN MASTER_KEY NATS_PASSWORD NATS_WORKER_PASSWORD POSTGRES_PASSWORD REDIS_PASSWORD \
  S3_PASSWORD GRAFANA_PASSWORD; do
  # Before the name may stand a byte order mark, or "export".
  LC_ALL=C grep -Eq "^([^#=]*[^#=A-Za-z0-9_])?$name *=" "$file" && continue
  secret=$(openssl rand -hex 32)
  echo "$name=$secret" >>"$file"
done
echo "The secrets are in $(realpath "$file"). Back it up: without MASTER_KEY no snapshot can be read." >&2
