export { CallerRates, networkOf } from './caller-rates.js';
export * from './rate-limiter.js';
