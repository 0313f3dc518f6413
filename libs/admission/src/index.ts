export { admit } from './admit.js';
export { admitRendering, admitResults } from './renderings.js';
export { isValueKey, valueKeyRule } from './value-rules.js';
export { InvalidRequest, type Violation } from './violations.js';
