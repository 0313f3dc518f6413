export * from './content.js';
export * from './point-kind.js';
export * as points from './points.js';
export * from './stories.js';
