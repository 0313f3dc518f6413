import { hasReason } from '#errors';

const outages = [
  ...['SERVICE_UNAVAILABLE', 'SERVICE_STOPPING', 'NATS_UNREACHABLE', 'OPERATION_DELAYED'],
  ...['LOG_UNAVAILABLE', 'PROJECTION_BEHIND', 'CACHE_BEHIND', 'CACHE_UNAVAILABLE', 'LEASES_UNAVAILABLE'],
  ...['AUDIT_UNAVAILABLE', 'VAULT_UNAVAILABLE', 'KEYS_UNAVAILABLE', 'STORE_UNAVAILABLE'],
];

/**
 * Whether a part of Torpor is away, which says nothing against a step and is waited out. A member that cannot be
 * started or saved is UNAVAILABLE too, but may stay so for ever.
 */
export const isOutage = (error: unknown): boolean => hasReason(error, ...outages);
