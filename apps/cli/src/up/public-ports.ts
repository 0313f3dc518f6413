import { isSystemError, TorporError } from '#errors';
import { reserveFreePort, reservePort } from '#servers';

export type PublicPorts = { grpc: number; http: number; ingress: number };

const refusal = (port: number, role: string, why: string): TorporError =>
  new TorporError({
    code: 'FAILED_PRECONDITION',
    reason: 'PORT_UNAVAILABLE',
    message: `Port ${port} (${role}) ${why}. Choose other ports with --port N, or free ones with --port 0.`,
  });

/** Reserves the ports for as long as this process lives. */
export async function reservePublicPorts(first: number): Promise<PublicPorts> {
  async function reserve(role: string, port: number): Promise<number> {
    if (first === 0) return (await reserveFreePort()).port;
    const reservation = await reservePort(port).catch((error) => {
      throw isSystemError(error, 'EACCES') ? refusal(port, role, 'is not open to this user') : error;
    });
    if (!reservation) throw refusal(port, role, 'is in use');
    return port;
  }
  return {
    grpc: await reserve('gRPC', first),
    http: await reserve('HTTP', first + 1),
    ingress: await reserve('ingress', first + 2),
  };
}
