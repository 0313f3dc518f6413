import { Duplex } from 'node:stream';
import { toJson } from '@bufbuild/protobuf';
import { FileInfoSchema } from '#protocol';
import { collect, refusalOf } from '#test-harness';
import { CommandSession, Files, listCommands } from './index.js';
import { number, string, Type } from './messages.js';

function message(type: Type, ...fields: Buffer[]) {
  const payload = Buffer.concat(fields);
  return Buffer.concat([number(type, 1), number(payload.length, 3), payload]);
}

/** To a sandbox that says this, whatever it is asked. */
function doorSaying(...messages: Buffer[]) {
  async function open() {
    const stream = new Duplex({ read() {}, write: (_bytes, _encoding, done) => done() });
    for (const bytes of [...messages, null]) stream.push(bytes);
    return stream;
  }
  return { container: 'main', signal: new AbortController().signal, open, reopen: open };
}

const description = [Buffer.alloc(31), string('id')];
const command = message(Type.command, ...description);
const output = (offset: number) => message(Type.output, number(0, 1), number(offset, 8), string('text'));

describe('a sandbox that breaks the protocol', () => {
  it.each([
    ['a message that is too long', [Buffer.of(Type.output, 0xff, 0xff, 0xff)]],
    ['a message that is too short', [message(Type.command, Buffer.alloc(3))]],
    ['a string without an end', [message(Type.command, Buffer.alloc(31), Buffer.from('id'))]],
    ['endless arguments', [message(Type.command, ...description, Buffer.alloc(60_000))]],
    ['a message out of turn', [command, message(Type.entry)]],
    ['output that goes back', [command, output(0), output(0)]],
    ['a receipt for input that it never got', [command, message(Type.taken, number(1, 8))]],
    ['an exit of a command that runs', [command, message(Type.exited, ...description)]],
  ])('fails the call by %s', async (_, messages) => {
    const attaching = CommandSession.attach(doorSaying(...messages), 'id', { offset: 0n, follow: true });
    const reading = attaching.then((session) => collect(session.events()));
    expect((await refusalOf(reading)).reason).toBe('RELAY_VIOLATION');
  });

  it('cannot list commands without end, or have a call resume for ever', async () => {
    expect((await refusalOf(listCommands(doorSaying(...Array(300).fill(command))))).reason).toBe(
      'RELAY_VIOLATION',
    );
    expect((await refusalOf(CommandSession.attach(doorSaying(), 'id'))).reason).toBe('ACTOR_INTERRUPTED');
  });

  it('cannot pass off half a file as whole, or give a time that JSON cannot hold', async () => {
    const entry = message(
      Type.entry,
      number(1, 1),
      Buffer.alloc(18),
      number(2n ** 62n, 8),
      string('a'),
      string(''),
    );
    const half = new Files(doorSaying(entry, message(Type.content, string('half'))));
    expect((await refusalOf(collect(half.read('a', 0n, 0n)))).reason).toBe('ACTOR_INTERRUPTED');
    expect(toJson(FileInfoSchema, await half.stat('a', false))).toMatchObject({
      modifyTime: '9999-12-31T23:59:59.999Z',
    });
  });
});
