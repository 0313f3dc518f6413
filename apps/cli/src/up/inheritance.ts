import { workerService } from '#health';
import { variables } from '#service-host';

/** A secret reaches only the children that need it, and all stay on loopback, whatever the caller has set. */
const withheld = /^TORPOR_(LISTEN_ADDRESS|MASTER_KEY|POSTGRES_URL|REDIS_URL|ROOT_TOKEN|TOKEN)$/;

/** The credentials of the CLI, and those that the servers and their clients take from the environment. */
const foreignCredentials = /^(TORPOR_(CERT|KEY)_FILE$|PG[A-Z]|(NATS|POSTGRES|REDIS|REDISCLI|SERVERS)_)/;

/** A shorter one may stand in a path by chance. */
const distinctiveLength = 16;

const notForWorkers = Object.entries(variables)
  .filter(([, { readers }]) => !readers.includes(workerService))
  .map(([name]) => name);

export const inheritedByServices = (environment: NodeJS.ProcessEnv): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(environment).filter(([name]) => !withheld.test(name)));

/** Leaves out what only services read, and any variable of another name that holds one of the secrets. */
export function inheritedByWorkers(environment: NodeJS.ProcessEnv, secrets: string[]): NodeJS.ProcessEnv {
  const marks = secrets
    .filter(Boolean)
    .map((secret) => (secret.length < distinctiveLength ? `:${secret}@` : secret));
  const kept = Object.entries(inheritedByServices(environment)).filter(
    ([name, value = '']) =>
      !notForWorkers.includes(name) &&
      !/^TORPOR_(NATS|TLS)_/.test(name) &&
      !foreignCredentials.test(name) &&
      !marks.some((mark) => value.includes(mark)),
  );
  return Object.fromEntries(kept);
}
