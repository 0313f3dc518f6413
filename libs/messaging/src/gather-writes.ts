import type { NatsConnection } from 'nats';

type Protocol = {
  flushPending(): void;
  sendCommand(command: string | Uint8Array, ...payloads: Uint8Array[]): void;
};

/**
 * Makes the client write to its socket once in a turn of the event loop. By itself it does so after each run of
 * microtasks, and in a busy service those system calls add up.
 */
export function gatherWrites(connection: NatsConnection): void {
  const { protocol } = connection as NatsConnection & { protocol: Protocol };
  const write = protocol.flushPending.bind(protocol);
  const send = protocol.sendCommand.bind(protocol);
  // Its own TextEncoder allocates outside the heap for every line, where a small Buffer comes from a pool.
  protocol.sendCommand = (command, ...payloads) =>
    send(typeof command === 'string' ? Buffer.from(command) : command, ...payloads);
  let isDue = false;
  protocol.flushPending = () => {
    if (isDue) return;
    isDue = true;
    setImmediate(() => {
      isDue = false;
      write();
    });
  };
}
