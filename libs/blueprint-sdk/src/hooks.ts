import { create } from '@bufbuild/protobuf';
import { messageOf } from '#errors';
import * as pb from '#protocol/public';
import { infoOf, type MemberInfo } from './members.js';
import { type Text, textMessage } from './secret-text.js';

export type StackName = { atespace: string; name: string };

export type RunOptions = {
  env?: Record<string, Text>;
  stdin?: string;
  /** Default: the template's first. */
  container?: string;
  /** False: an exit code other than 0 is a result, and does not fail the hook. */
  check?: boolean;
};

/** Each output is its last 8 KiB, with "[secret]" for each secret value that the command was given. */
export type RunResult = { exitCode: number; stdout: string; stderr: string };

export type Member = MemberInfo & {
  /** Wakes the member and runs a command in it, with the stack's rights. No shell reads `args`. */
  run(args: string[], options?: RunOptions): Promise<RunResult>;
};

export type HookContext = {
  stack: StackName;
  /** The one that starts, or the first healthy one of the resource's role. */
  member: Member;
  /** All of the stack's members, with `member` among them. */
  peers: Member[];
};

const outputShown = 500;

function failureOf(member: string, [program]: string[], { exitCode, stdout, stderr }: RunResult): Error {
  const output = (stderr.trim() || stdout.trim()).slice(-outputShown);
  return new Error(`${program} exited with ${exitCode} in ${member}${output ? `: ${output}` : '.'}`);
}

/**
 * Runs a hook from its start. Its commands get the results that the question brings, in order, and the first that
 * has none is the answer. So the process keeps nothing between calls, and any copy of it can take the next.
 */
export async function replayHook(
  { members, results }: pb.HookQuestion,
  hook: (peers: Member[]) => Promise<void> | void,
): Promise<pb.HookAnswer> {
  const next = await new Promise<pb.HookAnswer['next']>((answer) => {
    let position = 0;
    const run = async (member: string, args: string[], options: RunOptions = {}): Promise<RunResult> => {
      const { env = {}, stdin, container, check = true } = options;
      const texts = Object.entries(env).map(([name, text]) => [name, textMessage(text)]);
      const command = { member, args: args.map(String), env: Object.fromEntries(texts), stdin, container };
      const known = results[position++];
      if (!known) {
        answer({ case: 'run', value: create(pb.HookCommandSchema, command) });
        // Never settled, so that no catch or finally of the hook takes this for a failure.
        return new Promise(() => {});
      }
      const result = { exitCode: known.exitCode, stdout: known.stdout, stderr: known.stderr };
      if (check && result.exitCode !== 0) throw failureOf(member, args, result);
      return result;
    };
    const peers = members.map(
      (each): Member => ({ ...infoOf(each), run: (...call) => run(each.name, ...call) }),
    );
    Promise.resolve(peers)
      .then(hook)
      .then(
        () => answer({ case: 'done', value: true }),
        (error) => answer({ case: 'failure', value: messageOf(error) || 'The hook failed.' }),
      );
  });
  return create(pb.HookAnswerSchema, { next });
}
