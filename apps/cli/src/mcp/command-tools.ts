import { z } from 'zod';
import { hasReason } from '#errors';
import type { CommandEvent, Exit } from '#sdk';
import { Excerpt } from './excerpt.js';
import type { Sandboxes } from './sandboxes.js';
import { destroys, firstOf, note, reads, sandbox, shortName, type Tools } from './tools.js';

/** Below the minute after which clients commonly give up on a call. */
const defaultTimeoutSeconds = 50;
const maxListed = 100;

const launch = {
  sandbox,
  command: z
    .string()
    .min(1)
    .describe('A command line for "sh -c". Each has a new shell, so "cd" and "export" do not last.'),
  cwd: z.string().optional().describe("The working directory. Default: the sandbox's own."),
  env: z.record(z.string(), z.string()).optional().describe('Variables to add to its environment.'),
};

const commandId = shortName.describe('The id that start_command gave.');

const outcome = {
  exit_code: z
    .number()
    .optional()
    .describe('Absent while it runs. 128 plus the number of the signal, if one ended it.'),
  stdout: z.string(),
  stderr: z.string(),
  note,
};

const runs = { ...destroys, openWorldHint: true };

/** What a command has printed, cut to a size that a model can take. */
class Transcript {
  offset = 0;
  exit?: Exit;
  private readonly output = { stdout: new Excerpt(), stderr: new Excerpt() };
  private droppedBytes = 0;

  async take(events: AsyncIterable<CommandEvent>): Promise<this> {
    for await (const event of events) {
      this.offset = event.offset;
      if (event.type === 'stdout' || event.type === 'stderr') this.output[event.type].add(event.text);
      if (event.type === 'dropped') this.droppedBytes += event.bytes;
      if (event.type === 'exit') this.exit = event;
    }
    return this;
  }

  get outcome(): z.output<z.ZodObject<typeof outcome>> {
    const { stdout, stderr } = this.output;
    const notes = [
      this.exit?.timedOut &&
        'It ran out of time and was killed. Raise timeout_seconds, or use start_command.',
      (stdout.isCut || stderr.isCut) &&
        'The middle of the output is left out. To see all, send it to a file, and use grep or read_file on that.',
      this.droppedBytes > 0 && `${this.droppedBytes} bytes of earlier output are no longer kept.`,
    ];
    return {
      exit_code: this.exit?.exitCode,
      stdout: `${stdout}`,
      stderr: `${stderr}`,
      note: notes.filter(Boolean).join(' ') || undefined,
    };
  }
}

export function addCommandTools(tools: Tools, sandboxes: Sandboxes): void {
  tools.add('exec', {
    title: 'Run a command',
    description:
      'Runs a shell command in a sandbox, waits for its end, and gives its exit code and output. It has no input ' +
      'and no terminal. Long output is cut in the middle. For a server or a long job, use start_command.',
    annotations: runs,
    input: {
      ...launch,
      timeout_seconds: z
        .number()
        .positive()
        .max(3600)
        .default(defaultTimeoutSeconds)
        .describe('It is killed after this long.'),
    },
    output: { ...outcome, timed_out: z.boolean() },
    async run({ sandbox: name, command, cwd, env, timeout_seconds }, { signal }) {
      const { commands } = await sandboxes.open(name, signal);
      const events = commands.stream(command, { cwd, env, timeoutMs: timeout_seconds * 1000, signal });
      const { outcome, exit } = await new Transcript().take(events);
      return { ...outcome, timed_out: exit?.timedOut ?? false };
    },
  });

  tools.add('start_command', {
    title: 'Start a command in the background',
    description:
      'Starts a shell command and returns at once. It sleeps and wakes with its sandbox, which sleeps when it is ' +
      'idle. Read it with command_output, and end it with kill_command.',
    annotations: runs,
    input: launch,
    output: { command_id: z.string() },
    async run({ sandbox: name, command, cwd, env }, { signal }) {
      const { commands } = await sandboxes.open(name, signal);
      return { command_id: (await commands.start(command, { cwd, env, signal })).id };
    },
  });

  tools.add('command_output', {
    title: "Read a background command's output",
    description: 'Gives what a background command has printed, and its exit code once it has ended.',
    annotations: reads,
    input: {
      sandbox,
      command_id: commandId,
      offset: z
        .int()
        .min(0)
        .default(0)
        .describe('The next_offset of an earlier call, to get only what is new.'),
      wait_seconds: z.number().min(0).max(3600).default(0).describe('How long to wait for it to end.'),
    },
    output: { ...outcome, running: z.boolean(), next_offset: z.number() },
    async run({ sandbox: name, command_id, offset, wait_seconds }, { signal }) {
      const command = (await sandboxes.open(name, signal)).commands.get(command_id);
      if (wait_seconds > 0) {
        const waiting = new AbortController();
        const timer = setTimeout(() => waiting.abort(), wait_seconds * 1000);
        await command
          .wait({ signal: AbortSignal.any([signal, waiting.signal]) })
          .catch((error: unknown) => (hasReason(error, 'CANCELLED') ? undefined : Promise.reject(error)))
          .finally(() => clearTimeout(timer));
      }
      const transcript = await new Transcript().take(command.output({ offset, follow: false, signal }));
      return { ...transcript.outcome, running: !transcript.exit, next_offset: transcript.offset };
    },
  });

  tools.add('list_commands', {
    title: 'List commands',
    description: "Lists a sandbox's commands that run, and the latest background ones that have ended.",
    annotations: reads,
    input: { sandbox },
    output: {
      commands: z.array(
        z.object({ command_id: z.string(), command: z.string(), exit_code: outcome.exit_code }),
      ),
      note,
    },
    async run({ sandbox: name }, { signal }) {
      const { commands } = await sandboxes.open(name, signal);
      const [first, more] = await firstOf(commands.list({ signal }), maxListed);
      return {
        commands: first.map(({ id, args, exit }) => ({
          command_id: id,
          command: args.join(' '),
          exit_code: exit?.code,
        })),
        note: more ? `Only the oldest ${maxListed} are shown.` : undefined,
      };
    },
  });

  tools.add('kill_command', {
    title: 'Kill a background command',
    description: 'Kills a background command and all that it has started. Its output can still be read.',
    annotations: { ...destroys, idempotentHint: true },
    input: { sandbox, command_id: commandId },
    output: { exit_code: z.number() },
    async run({ sandbox: name, command_id }, { signal }) {
      const command = (await sandboxes.open(name, signal)).commands.get(command_id);
      await command.kill('SIGKILL', { signal });
      return { exit_code: (await command.wait({ signal })).exitCode };
    },
  });
}
