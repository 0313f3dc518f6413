export * from './notice-reset.js';
export * from './open-tunnel.js';
export * from './tunnel.js';
export * from './tunnel-server.js';
export { type TunnelTarget, tunnelKey } from './wire.js';
