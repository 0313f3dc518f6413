#!/bin/sh
# Writes an overlay for `kubectl apply -k`, with new secrets and certificates, into a directory of yours.
# A second run adds only what is missing, such as the passwords of more workers. See docs/deployment.md.
set -eu

fail() {
  echo "error: $1" >&2
  exit 2
}

[ $# = 2 ] || fail "Usage: $0 DIRECTORY WORKERS"
workers=$2
case $workers in '' | 0* | *[!0-9]* | ????*) fail 'WORKERS must be a number from 1 to 999.' ;; esac
infra=$(realpath "$(dirname "$0")/..")
site=$(realpath -m -- "$1")
case $site/ in "${infra%/*}"/*) fail 'The directory will hold secrets. Choose one outside the checkout.' ;; esac
command -v openssl >/dev/null || fail 'This needs OpenSSL 3.'
cli=${infra%/*}/dist/apps/cli/src/main.js
[ -e "$cli" ] || fail 'This needs the torpor command. Run "npm run setup" first.'

# Gives a file the output of a command, unless it exists. A failure leaves no file.
ensure() {
  file=$1
  shift
  [ ! -e "$file" ] || return 0
  "$@" >"$file.partial"
  mv "$file.partial" "$file"
}

# NATS needs a letter first.
secret() { hex=$(openssl rand -hex 32) && printf 'p%s' "$hex"; }

identity() {
  token=$(secret)
  key=$(secret)
  printf 'TORPOR_ROOT_TOKEN=%s\nTORPOR_MASTER_KEY=%s\n' "$token" "$key"
}

new_key() { openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256; }

certificate() {
  ensure "$1.key" new_key
  ensure "$1.crt" openssl req -x509 -CA ca.pem -CAkey ca.key -key "$1.key" -subj "/CN=$1" -days 820 \
    -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth -addext "subjectAltName=$2"
}

# Prints the new password. What the command says of next steps does not apply here.
admit() {
  { said=$(node "$cli" credentials add "$1" --replace --file nats-users.conf 2>&1 >&3); } 3>&1 || fail "$said"
}

umask 077
mkdir -p "$site/workers"
cd "$site"

ensure ca.key new_key
ensure ca.pem openssl req -x509 -key ca.key -subj '/CN=Torpor' -days 3650
certificate nats DNS:nats-0.nats,DNS:nats-1.nats,DNS:nats-2.nats
certificate public DNS:gateway.torpor.svc,DNS:router.torpor.svc,DNS:localhost,IP:127.0.0.1
ensure nats-password secret
ensure nats-route-password secret
ensure identity.env identity
ensure databases.env printf 'TORPOR_POSTGRES_URL=%s\nTORPOR_REDIS_URL=%s\n' "${TORPOR_POSTGRES_URL:-}" "${TORPOR_REDIS_URL:-}"
ensure store.env printf 'TORPOR_STORE_URL=%s\n' "${TORPOR_STORE_URL:-}"
ensure nats-users.conf cat "$infra/nats-users.conf"

# A worker beyond the count keeps its NATS user, which it needs to drain.
indexes=$(seq 0 $((workers - 1)))
for index in $indexes; do
  ensure "workers/worker-$index" admit "worker-$index"
done

cat >workers/kustomization.yaml <<END
# make-site.sh writes this file anew at each run.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
replicas:
  - { name: worker, count: $workers }
secretGenerator:
  - name: worker-passwords
    # So that a new worker does not restart the others.
    options: { disableNameSuffixHash: true }
    files:
$(for index in $indexes; do echo "      - worker-$index"; done)
END

ensure kustomization.yaml cat <<END
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: torpor
resources: ['$(realpath --relative-to=. "$infra" | sed "s/'/''/g")']
components: [workers]

images:
  # Where you pushed the image of infra/Dockerfile.
  - { name: torpor, newName: registry.invalid/torpor, newTag: latest }

configMapGenerator:
  - { name: authority, files: [ca.pem] }
  - name: settings
    behavior: merge
    # Any variable of docs/configuration.md that is no secret.
    literals:
      - TORPOR_ISSUER=https://gateway.torpor.svc:7401
      - TORPOR_WORKER_SLOTS=8

secretGenerator:
  - { name: databases, envs: [databases.env] }
  - { name: store, envs: [store.env] }
  - { name: identity, envs: [identity.env] }
  - { name: nats, files: [password=nats-password, route-password=nats-route-password] }
  - { name: nats-users, files: [nats-users.conf] }
  - { name: nats-tls, type: kubernetes.io/tls, files: [tls.crt=nats.crt, tls.key=nats.key] }
  - { name: public-tls, type: kubernetes.io/tls, files: [tls.crt=public.crt, tls.key=public.key] }
END

echo "Wrote $site. Back it up. Name your image in kustomization.yaml, and your servers in databases.env and store.env." >&2
