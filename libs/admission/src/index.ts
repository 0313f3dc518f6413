export { admit } from './admit.js';
export { InvalidRequest, type Violation } from './violations.js';
