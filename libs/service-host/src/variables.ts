import { z } from 'zod';
import { serviceNames, workerService } from '#health';
import { shortNamePattern } from '#text';
import { isPrivateChannel } from './loopback-host.js';
import * as form from './variable-forms.js';

const [gateway, workflows, scheduler, registry, tagGc, identity, stacks, router, worker] = [
  'api-gateway',
  'actor-workflows',
  'scheduler',
  'worker-registry',
  'tag-gc',
  'identity',
  'stacks',
  'router',
  workerService,
];
const everyone = [...serviceNames, worker];
const many = 1_000_000;
const mebibytes = form.wholeNumber(0, 2 ** 30);

const variable = <Form extends z.ZodType>(
  readers: string[],
  form: Form,
): { readers: string[]; form: Form } => ({ readers, form });

/** Every variable that a service or worker reads: who reads it, its form and its default. docs/configuration.md explains them. */
export const variables = {
  TORPOR_NATS_URL: variable(everyone, form.natsUrls),
  TORPOR_NATS_PASSWORD: variable(everyone, z.string().optional()),
  TORPOR_NATS_REPLICAS: variable(everyone, form.wholeNumber(1, 5).default(1)),
  TORPOR_START_WAIT_SECONDS: variable(everyone, form.seconds(0, 86_400).default(300)),
  TORPOR_LISTEN_ADDRESS: variable(everyone, form.ipAddress.default('127.0.0.1')),
  TORPOR_OPERATIONS_PORT: variable(everyone, form.port.default(0)),
  TORPOR_TLS_CERT: variable(everyone, z.string().optional()),
  TORPOR_TLS_KEY: variable(everyone, z.string().optional()),
  TORPOR_ALLOW_PLAINTEXT: variable(everyone, z.enum(['true', 'false'], 'use true or false').default('false')),
  TORPOR_CA_FILE: variable(everyone, z.string().optional()),
  TORPOR_LOG_LEVEL: variable(
    everyone,
    z.enum(['debug', 'info', 'warn', 'error'], 'use debug, info, warn or error').default('info'),
  ),

  TORPOR_POSTGRES_URL: variable(
    [gateway, workflows, registry, tagGc, stacks],
    form.serverUrl('postgres://USER:PASSWORD@HOST:5432/torpor', 'postgres', 'postgresql'),
  ),
  TORPOR_REDIS_URL: variable([scheduler], form.serverUrl('redis://:PASSWORD@HOST:6379', 'redis', 'rediss')),
  TORPOR_STORE_URL: variable([gateway, tagGc, worker], form.storeUrl),
  TORPOR_EXTRA_STORES: variable([gateway, tagGc, worker], form.extraStores.default('')),
  TORPOR_ROOT_TOKEN: variable([identity], form.secret(16).optional()),
  TORPOR_MASTER_KEY: variable([identity], form.secret(32)),

  TORPOR_GRPC_PORT: variable([gateway], form.port.default(7400)),
  TORPOR_HTTP_PORT: variable([gateway], form.port.default(7401)),
  TORPOR_TLS_PORT: variable([gateway], form.wholeNumber(1, 65_535).optional()),
  TORPOR_TLS_CLIENT_CA: variable([gateway], z.string().optional()),
  TORPOR_AUDIT_MESSAGES: variable([gateway], form.wholeNumber(1000, 10_000 * many).default(10 * many)),
  TORPOR_AUDIT_DAYS: variable([gateway], form.wholeNumber(0, 36_500).default(0)),
  TORPOR_ISSUER: variable(
    [identity],
    form.serverUrl('https://torpor.example.com', 'http', 'https').default('http://127.0.0.1:7401'),
  ),
  TORPOR_API_RATE_LIMIT: variable([gateway], form.wholeNumber(0, many).default(500)),
  TORPOR_BOOTSTRAP: variable(
    [gateway],
    z.enum(['loopback', 'anywhere', 'never'], 'use loopback, anywhere or never').default('loopback'),
  ),
  TORPOR_CONSOLE_LINKS: variable([gateway], form.text('give the path of a directory').optional()),
  TORPOR_OIDC_ISSUER: variable(
    [identity],
    z.string().refine(isPrivateChannel, "give the issuer's https URL, as in its JWTs").optional(),
  ),
  TORPOR_OIDC_AUDIENCE: variable([identity], z.string().optional()),
  TORPOR_OIDC_ALGORITHMS: variable(
    [identity],
    form
      .text(
        'use RS256, PS256, ES256, their longer forms or EdDSA, with commas between',
        /^([RPE]S(256|384|512)|EdDSA)(,([RPE]S(256|384|512)|EdDSA))*$/,
      )
      .default('RS256,ES256'),
  ),
  TORPOR_REVEALS_PER_MINUTE: variable([gateway], form.wholeNumber(0, 1_000_000).default(60)),
  TORPOR_REGISTRY_AUTH_FILE: variable([identity], z.string().optional()),
  TORPOR_REGISTRIES: variable([tagGc], z.string().default('')),
  TORPOR_HISTORY_RETENTION: variable(
    [tagGc],
    form
      .text(
        'use minutes, hours or days, such as 90m, 12h or 7d, or "forever"',
        /^([1-9]\d{0,4}[mhd]|forever)$/,
      )
      .default('7d'),
  ),
  TORPOR_SANDBOX_CONFIGS: variable([workflows, worker], form.sandboxConfigs.optional()),
  TORPOR_GOLDEN_WARMUP_SECONDS: variable([workflows], form.seconds(0, 3600).default(20)),
  TORPOR_STEP_LIMIT_SECONDS: variable([workflows], form.wholeNumber(1, 86_400).default(600)),
  TORPOR_CAPTURE_RETRY_SECONDS: variable([workflows], form.wholeNumber(1, 86_400).default(120)),
  TORPOR_LOGS_ACTOR_MIB: variable([workflows], form.wholeNumber(1, 256).default(4)),
  TORPOR_LOGS_TOTAL_MIB: variable([workflows], form.wholeNumber(16, 10 * many).default(4096)),
  TORPOR_LOGS_DAYS: variable([workflows], form.wholeNumber(0, 36_500).default(30)),
  TORPOR_QUOTA_ACTORS: variable([workflows, tagGc], form.wholeNumber(0, 2 ** 31 - 1).optional()),
  TORPOR_QUOTA_RUNNING_ACTORS: variable([workflows, tagGc], form.wholeNumber(0, 2 ** 31 - 1).optional()),
  TORPOR_QUOTA_STORED_BYTES: variable(
    [workflows, tagGc],
    form
      .text(
        'give a number of bytes such as 500Mi, 1.5Gi or 20G',
        /^\d{1,16}(\.\d{1,9})?([kMGTPE]|[KMGTPE]i)?$/,
      )
      .optional(),
  ),
  TORPOR_QUOTA_MAX_AWAKE: variable(
    [workflows, tagGc],
    form
      .text(
        'give never, or a time with its unit such as 30s, 5m, 1h30m or 7d',
        /^(never|(\d{1,9}(\.\d{1,9})?(ms|s|m|h|d)){1,5})$/,
      )
      .optional(),
  ),
  TORPOR_LEASE_SECONDS: variable([registry], form.wholeNumber(3, 3600).default(15)),

  TORPOR_INGRESS_PORT: variable([router], form.port.default(7402)),
  TORPOR_INGRESS_AUTH: variable([router], z.enum(['token', 'none'], 'use token or none').default('token')),
  TORPOR_INGRESS_RATE_LIMIT: variable([router], form.wholeNumber(0, many).default(2000)),
  TORPOR_INGRESS_DOMAIN: variable([router], z.string().toLowerCase().default('localhost')),
  TORPOR_INGRESS_REUSE: variable([router], z.enum(['busy', 'never'], 'use busy or never').default('busy')),
  TORPOR_INGRESS_SILENCE_SECONDS: variable([router], form.seconds(0.001, 86_400).default(300)),
  TORPOR_KEPT_WEBSOCKETS: variable([router], form.wholeNumber(1, many).default(20_000)),
  TORPOR_KEPT_SILENCE_SECONDS: variable([router], form.seconds(0.001, 7 * 86_400).default(86_400)),
  TORPOR_WAKE_TIMEOUT_SECONDS: variable([router], form.seconds(0.001, 600).default(10)),
  TORPOR_WAKE_QUEUE_LIMIT: variable([router], form.wholeNumber(1, many).default(2048)),
  TORPOR_PARKING_LIMIT: variable([router], form.wholeNumber(0, many).default(1024)),
  TORPOR_CONCURRENT_WAKES: variable([router], form.wholeNumber(1, many).default(64)),

  TORPOR_WORKER_NAME: variable(
    [worker],
    form.text('use up to 63 lower-case letters, digits and inner hyphens', shortNamePattern),
  ),
  TORPOR_WORKER_DIRECTORY: variable([worker], form.text("give the directory for the worker's files")),
  TORPOR_WORKER_ADDRESS: variable([worker], form.reachableAddress.default('127.0.0.1')),
  TORPOR_WORKER_PORT: variable([worker], form.port.default(0)),
  TORPOR_WORKER_SLOTS: variable([worker], form.wholeNumber(1, 10_000).default(8)),
  TORPOR_WORKER_POOL: variable(
    [worker],
    form
      .text(
        'use lower-case letters, digits, and inner hyphens or dots',
        /^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/,
      )
      .default('default'),
  ),
  TORPOR_WORKER_LABELS: variable(
    [worker],
    form.text('use KEY=VALUE, with commas between', /^[^,=]+=[^,=]*(,[^,=]+=[^,=]*)*$/).optional(),
  ),
  TORPOR_WORKER_SPARES: variable([worker], form.wholeNumber(0, 1000).default(4)),
  TORPOR_WORKER_WAITING_ACTORS: variable([worker], form.wholeNumber(0, many).default(1000)),
  TORPOR_WORKER_CACHE_MIB: variable([worker], mebibytes.default(2048)),
  TORPOR_WORKER_HEADROOM_MIB: variable([worker], mebibytes.default(1024)),
  TORPOR_DISK_DEFAULT_MIB: variable([worker], form.wholeNumber(16, 102_400).default(4096)),
  TORPOR_DISK_CEILING_MIB: variable([workflows, worker], form.wholeNumber(16, 102_400).default(16_384)),
  TORPOR_WORKER_ALLOW_UNLIMITED: variable(
    [worker],
    z.enum(['true', 'false'], 'use true or false').default('false'),
  ),
  TORPOR_WORKER_STOP_SECONDS: variable([worker], form.wholeNumber(1, 3600).default(100)),
  TORPOR_EGRESS_ALLOW_RANGES: variable([identity, worker], form.addressRanges.optional()),
  TORPOR_EGRESS_RESOLVERS: variable([identity, worker], form.nameServers.optional()),
  TORPOR_EGRESS_HOSTS: variable([identity, worker], form.fixedHosts.optional()),
  TORPOR_EGRESS_CA_FILE: variable([identity, worker], z.string().optional()),
  TORPOR_RUNSC: variable([worker], form.text('give the path of runsc')),
  TORPOR_RUNSC_TIMEOUT_SECONDS: variable([worker], form.wholeNumber(1, 600).default(30)),
  TORPOR_RELAY: variable([worker], form.text('give the path of the relay that `torpor setup` compiles')),
};

/** Those that only the torpor command and the SDK read. */
export const clientVariables: string[] = [
  'TORPOR_CACHE',
  'TORPOR_DATA',
  'TORPOR_ENDPOINT',
  'TORPOR_TOKEN',
  'TORPOR_CERT_FILE',
  'TORPOR_KEY_FILE',
];

/** Those that are accepted and ignored. */
export const retiredVariables: string[] = ['TORPOR_TUNNEL_KEY'];
