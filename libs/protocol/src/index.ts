export { file_ateapi_formats } from './generated/ateapi/formats_pb.js';
export { Health } from './generated/health/v1/health_pb.js';
export * from './generated/torpor/internal/v1/agent_pb.js';
export * from './generated/torpor/internal/v1/control_plane_pb.js';
export * from './generated/torpor/internal/v1/records_pb.js';
export * from './public.js';
export { cpuMillis, memoryBytes } from './quantity.js';
export * from './store-layout.js';
