export * from './blob-keys.js';
export * from './image-kind.js';
export * from './registry-kind.js';
export * from './rights.js';
export * from './sweep-kind.js';
export * from './upload-kind.js';
