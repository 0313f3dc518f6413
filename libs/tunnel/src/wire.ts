import { readVariable } from '#service-host';

// A router reaches an actor by sending its worker `CONNECT UID:PORT`. The worker answers 200 once the actor
// has accepted the connection, so after any other answer no byte has reached the actor and a retry is safe.

export type TunnelTarget = { uid: string; epoch: number; port: number };

export const keyHeader = 'torpor-tunnel-key';
export const epochHeader = 'torpor-epoch';

/** On a refusal: its code, reason and message as URI-encoded JSON. */
export const failureHeader = 'torpor-failure';

/** The secret that routers and workers share, which keeps the machine's other users out of the tunnels. */
export const tunnelKey = (): string => readVariable('TORPOR_TUNNEL_KEY');
