export * from './tunnel.js';
export * from './tunnel-certificate.js';
export * from './tunnel-pool.js';
export * from './tunnel-server.js';
export { TunnelStream } from './tunnel-stream.js';
export { type Notice, routerUri, type TunnelService, type TunnelTarget, workerUri } from './wire.js';
