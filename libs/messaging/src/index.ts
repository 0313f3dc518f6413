export * from './background.js';
export * from './bus.js';
export * from './call-context.js';
export * from './handles.js';
export * from './messaging.module.js';
export * from './method-transport.js';
export * from './nats.js';
export * from './nats-transport.js';
export { type Address, everyReplica, workerAddress } from './wire.js';
