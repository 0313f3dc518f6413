export { admit } from './admit.js';
