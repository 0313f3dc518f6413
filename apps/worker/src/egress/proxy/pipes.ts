import type { Duplex, Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { unlessAborted } from '#concurrency';
import { upstreamSilent } from '#egress';
import type { Flow, Gate } from './gate.js';

/** How long after the program's last word an opaque connection is taken to await an answer. */
const answerExpectedMs = 60_000;
const spliceSilenceMs = 60 * 60_000;

/** Copies to the end, asking the gate before each chunk. Leaves both streams as they are if it fails. */
export async function copy(
  from: Readable,
  to: Writable,
  gate: Gate,
  flow: Flow,
  onChunk?: () => void,
): Promise<void> {
  async function* chunks(): AsyncGenerator<Buffer> {
    for await (const chunk of from.iterator({ destroyOnReturn: false })) {
      while (!gate.isOpen) await gate.opened();
      flow.signal.throwIfAborted();
      onChunk?.();
      yield chunk;
    }
  }
  await pipeline(chunks, to, { end: false });
}

/** Joins two connections until both have ended, without looking into them. */
export async function splice(inside: Duplex, outside: Duplex, gate: Gate, flow: Flow): Promise<void> {
  const expectation = setTimeout(() => flow.setWaiting(false), answerExpectedMs);
  const silence = setTimeout(
    () => flow.end(upstreamSilent('Nothing has passed for an hour.')),
    spliceSilenceMs,
  );
  const pass = async (from: Duplex, to: Duplex): Promise<void> => {
    await copy(from, to, gate, flow, () => {
      flow.setWaiting(from === inside);
      silence.refresh();
      if (from === inside) expectation.refresh();
      else gate.heard();
    });
    await new Promise((resolve) => to.end(resolve));
  };
  outside.allowHalfOpen = true;
  flow.setWaiting(false);
  try {
    await unlessAborted(Promise.all([pass(inside, outside), pass(outside, inside)]), flow.signal);
  } finally {
    clearTimeout(expectation);
    clearTimeout(silence);
    inside.destroy();
    outside.destroy();
  }
}
