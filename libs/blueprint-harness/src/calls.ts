import { create, fromJsonString, type JsonObject, toJsonString } from '@bufbuild/protobuf';
import { admit, admitResults } from '#admission';
import type { Answerer, RunResult } from '#blueprint-sdk';
import { maxAnswerBytes } from '#blueprint-wire';
import { identityOf, type Parties, preconditionFailed, present, refOf } from '#domain';
import * as pb from '#protocol';
import type { SimulatedAtespace } from './atespace.js';

/** What a hook ran, with secrets' values filled in. */
export type TestCommand = {
  member: string;
  args: string[];
  env: Record<string, string>;
  stdin: string;
  container: string;
};

/** What it leaves out is an exit code of 0, and no output. */
export type CommandResponder = (
  command: TestCommand,
) => Partial<RunResult> | undefined | Promise<Partial<RunResult> | undefined>;

/** Asks a blueprint in this process, in the form and within the limits of the wire. */
export class Calls {
  readonly commands: TestCommand[] = [];
  respond: CommandResponder = () => undefined;
  /** Counts the changes of the blueprint and its configuration. */
  version = 1;

  constructor(
    private blueprint: Answerer,
    private config: JsonObject,
    private readonly atespace: SimulatedAtespace,
  ) {}

  change({
    blueprint = this.blueprint,
    config = this.config,
  }: {
    blueprint?: Answerer;
    config?: JsonObject;
  }): void {
    this.blueprint = blueprint;
    this.config = config;
    this.version++;
  }

  async render(stack: pb.Stack, value: pb.RenderQuestion): Promise<pb.Rendering> {
    const rendering = (await this.ask(stack, { case: 'render', value })) as pb.Rendering;
    admitResults(rendering);
    return rendering;
  }

  partiesFor(stack: pb.Stack): Parties {
    return {
      ask: async (value) =>
        admit(pb.HookAnswerSchema, (await this.ask(stack, { case: 'hook', value })) as pb.HookAnswer),
      run: async (member, { args, env, stdin, container }) => {
        const variables = Object.entries(env).map(([name, text]) => [name, this.atespace.filledIn(text)]);
        const command = {
          member: identityOf(member).name,
          args,
          env: Object.fromEntries(variables),
          stdin,
          container,
        };
        this.commands.push(command);
        return create(pb.HookCommandResultSchema, await this.respond(command));
      },
    };
  }

  private async ask(
    { metadata, blueprint, parameters }: pb.Stack,
    question: pb.BlueprintCall['question'],
  ): Promise<pb.Rendering | pb.HookAnswer> {
    const call = { blueprint, config: this.config, stack: refOf(metadata), parameters, question };
    const sent = toJsonString(pb.BlueprintCallSchema, create(pb.BlueprintCallSchema, call));
    const answer = await this.blueprint.answer(fromJsonString(pb.BlueprintCallSchema, sent));
    const body = toJsonString(pb.BlueprintAnswerSchema, answer);
    if (Buffer.byteLength(body) > maxAnswerBytes)
      throw preconditionFailed('BLUEPRINT_INVALID', `The answer is over ${maxAnswerBytes / 1024} KiB.`);
    return present(fromJsonString(pb.BlueprintAnswerSchema, body).answer.value);
  }
}
