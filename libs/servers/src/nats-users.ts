// The users of NATS, in the form of its configuration. The subjects are those of libs/messaging/src/wire.ts.

export const workerUser = (worker: string): string => `worker.${worker}`;

/**
 * One line of a `users` list. It has no `allow_responses`, which would let the worker publish to any subject
 * that it can get named as a reply: a worker answers below its own subject too.
 */
export const workerUserEntry = (worker: string, password: string): string =>
  `{ user: "${workerUser(worker)}", password: "${password}", permissions: { ` +
  `publish: "torpor.from.${worker}.>", subscribe: ["torpor.worker.${worker}.>", "torpor.workers.>"] } }`;

/** The URLs of the same servers, with a worker's credentials in the place of those that they hold. */
export const asWorker = (urls: string, worker: string, password: string): string =>
  urls
    .split(',')
    .map((url) => Object.assign(new URL(url), { username: workerUser(worker), password }).href)
    .join(',');
