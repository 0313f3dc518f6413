export { CallerRates } from './caller-rates.js';
export * from './rate-limiter.js';
