import { constants } from 'node:os';
import type { Duplex } from 'node:stream';
import { getSystemErrorMap } from 'node:util';
import { TorporError } from '#errors';
import { Answer, garbled, headBytes, maxAnswerBytes, number, Type } from './messages.js';

/** A system call that failed in the sandbox. */
export type Refusal = { errno: string; description: string; step: string; subject: string };

const closingLimitMs = 2000;

const lost = (cause?: unknown): TorporError =>
  new TorporError({
    code: 'UNAVAILABLE',
    reason: 'ACTOR_INTERRUPTED',
    message: 'The call was cut off: the actor is being saved, or it or its worker has stopped. Try again.',
    cause,
  });

function refusalIn(answer: Answer): Refusal {
  const number = answer.number(1);
  const [errno, description] = getSystemErrorMap().get(-number) ?? [
    Object.entries(constants.errno).find(([, known]) => known === number)?.[0] ?? 'UNKNOWN',
    `error ${number}`,
  ];
  return { errno, description, step: `${answer.string()}`.slice(0, 40), subject: `${answer.string()}` };
}

async function* answersOn(stream: Duplex): AsyncGenerator<Answer, undefined> {
  let rest: Buffer = Buffer.alloc(0);
  for await (const chunk of stream) {
    rest = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    while (rest.length >= headBytes) {
      const end = headBytes + rest.readUIntBE(1, headBytes - 1);
      if (end > maxAnswerBytes) throw garbled('a message is too long');
      if (rest.length < end) break;
      const answer = new Answer(rest.readUInt8(0), rest.subarray(headBytes, end));
      rest = rest.subarray(end);
      yield answer;
    }
  }
}

/** Messages to and from a service of the relay. It reads only when asked, and trusts nothing that it reads. */
export class Channel {
  private readonly answers: AsyncGenerator<Answer, undefined>;
  private drained: Promise<void> | undefined;

  constructor(
    private readonly stream: Duplex,
    private readonly explain: (refusal: Refusal) => TorporError,
  ) {
    this.answers = answersOn(stream);
  }

  /** Resolves when there is room for more. Only `receive` tells of a failure. */
  async send(type: Type, ...fields: Uint8Array[]): Promise<void> {
    const { stream } = this;
    const length = fields.reduce((sum, field) => sum + field.length, 0);
    const message = Buffer.concat([Buffer.of(type), number(length, headBytes - 1), ...fields]);
    if (!stream.writable || stream.write(message)) return;
    this.drained ??= new Promise<void>((resolve) => {
      const settle = (): void => {
        stream.off('drain', settle).off('close', settle);
        this.drained = undefined;
        resolve();
      };
      stream.on('drain', settle).on('close', settle);
    });
    return this.drained;
  }

  /** Rejects with the reason ACTOR_INTERRUPTED once the stream has ended. */
  async receive(): Promise<Answer> {
    const { value: answer } = await this.answers.next().catch((error: unknown) => {
      throw error instanceof TorporError && error.reason === 'RELAY_VIOLATION' ? error : lost(error);
    });
    if (!answer) throw lost();
    if (answer.type === Type.failed) throw this.explain(refusalIn(answer));
    return answer;
  }

  /** What has been sent still arrives. */
  close(): void {
    const limit = setTimeout(() => this.destroy(), closingLimitMs).unref();
    this.stream.once('close', () => clearTimeout(limit));
    if (this.stream.writable) this.stream.end();
    void (async () => {
      while (!(await this.answers.next()).done);
    })().catch(() => {});
  }

  destroy(): void {
    this.stream.destroy();
  }
}
