# One image for every service, the worker and the CLI. From the top of the checkout:
#
#   docker build --file infra/Dockerfile --tag torpor:local .
ARG BASE=node:20-trixie-slim

FROM $BASE AS build
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
WORKDIR /source
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm pack --pack-destination /tmp

WORKDIR /opt/torpor
RUN tar --extract --gzip --strip-components=1 --file /tmp/torpor-*.tgz \
  && cp /source/package-lock.json . \
  && npm ci --omit=dev --ignore-scripts
# The worker finds the relay in this cache, and so needs no compiler.
RUN TORPOR_CACHE=/opt/torpor/cache node --eval "require('#toolchain').ensureToolchain({ only: ['relay'] })" \
  && chmod -R a+rX /opt/torpor \
  && chmod +x dist/apps/cli/src/main.js infra/docker/entrypoint.sh

FROM $BASE
RUN apt-get update \
  && apt-get install --yes --no-install-recommends runsc tini curl ca-certificates \
  && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/torpor /opt/torpor
RUN ln -s /opt/torpor/dist/apps/cli/src/main.js /usr/local/bin/torpor
ENV TORPOR_CACHE=/opt/torpor/cache
# By number, so that Kubernetes can tell that it is not root. A worker is started as root.
USER 1000:1000
# gRPC, HTTP/JSON and ingress.
EXPOSE 7400 7401 7402
ENTRYPOINT ["/opt/torpor/infra/docker/entrypoint.sh"]
CMD ["--help"]
