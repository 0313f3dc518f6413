// The users of NATS, in the form of its configuration. The subjects are those of libs/messaging/src/wire.ts.

export const workerUser = (worker: string): string => `worker.${worker}`;

/**
 * One line of a `users` list. It has no `allow_responses`, which would let the worker publish to any subject
 * that it can get named as a reply: a worker answers below its own subject too.
 */
export const workerUserEntry = (worker: string, password: string): string =>
  `{ user: "${workerUser(worker)}", password: "${password}", permissions: { ` +
  `publish: "torpor.from.${worker}.>", subscribe: ["torpor.worker.${worker}.>", "torpor.workers.>"] } }`;

/** It reads events through the gateway's relay, which checks the reply subjects that NATS does not. */
export const subscriberUserEntry = (subscriber: string, password: string): string =>
  `{ user: "subscriber.${subscriber}", password: "${password}", permissions: { ` +
  `publish: "torpor.subscriber.${subscriber}.out.>", subscribe: "torpor.subscriber.${subscriber}.in.>" } }`;

/** The one subscriber of a private NATS. */
export const localSubscriber = 'local';

/** The URLs of the same servers, with other credentials in the place of those that they hold. */
export const asUser = (urls: string, username: string, password: string): string =>
  urls
    .split(',')
    .map((url) => Object.assign(new URL(url), { username, password }).href)
    .join(',');

export const asWorker = (urls: string, worker: string, password: string): string =>
  asUser(urls, workerUser(worker), password);
