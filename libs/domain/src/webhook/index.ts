export * as webhooks from './deciders.js';
export * from './webhook-kind.js';
