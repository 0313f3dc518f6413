export { hasCode, hasReason, type StatusCode, TorporError } from '#errors';
export * from '#protocol/public';
export * from './connect.js';
export * from './connection.js';
export * from './copy/index.js';
export * from './paging.js';
export * from './upload-image.js';
