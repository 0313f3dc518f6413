import type { Socket } from 'node:net';

const probeIntervalMs = 1000;

/** A socket that is held back reads nothing, so only a write shows that its peer has left. Gives a way to stop. */
export function noticeResetWhilePaused(socket: Socket): () => void {
  const probe = setInterval(() => {
    if (socket.destroyed) clearInterval(probe);
    else if (socket.isPaused() && socket.writable && socket.writableLength === 0) socket.write('');
  }, probeIntervalMs).unref();
  return () => clearInterval(probe);
}
