import { randomUUID } from 'node:crypto';
import { create, type JsonObject } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import type { z } from 'zod';
import type { Answerer, Blueprint, Fields, Schema } from '#blueprint-sdk';
import { configMapPart, memberPart, present, presentSpec, secretPart, stacks, volumePart } from '#domain';
import { TorporError } from '#errors';
import * as pb from '#protocol';
import { SimulatedAtespace } from './atespace.js';
import { Calls, type CommandResponder, type TestCommand } from './calls.js';
import { Simulation } from './simulation.js';

export type { CommandResponder, TestCommand };

export type TestStackOptions<Config extends Fields> = {
  /** Default: "test", as for `atespace`. */
  name?: string;
  atespace?: string;
  config?: z.input<Schema<Config>>;
};

export type TestStatus = {
  phase: Exclude<keyof typeof pb.StackPhase, 'UNSPECIFIED'>;
  message: string;
  revision: number;
  /** Such as "warning check-size: It is small." */
  results: string[];
  outputs: Record<string, string>;
  /** By id: what a resource waits for, or why it stays. */
  notes: Record<string, string>;
};

const mostRounds = 5000;

/** Without what JSON cannot say, as from a manifest. */
const asJson = (given: object = {}): JsonObject => JSON.parse(JSON.stringify(given));

const notFound = (kind: string, name: string): TorporError =>
  new TorporError({ code: 'NOT_FOUND', reason: 'NOT_FOUND', message: `There is no ${kind} "${name}".` });

/**
 * A stack of a blueprint, with Torpor's own planner and rules, over resources that are only records. It needs no
 * server and waits for nothing. Plans and what was done are lines such as "create actor test-db-0".
 */
export class TestStack<Parameters extends Fields = Fields, Config extends Fields = Fields> {
  readonly #blueprintName: string;
  readonly #atespace: SimulatedAtespace;
  readonly #calls: Calls;
  readonly #simulation: Simulation;

  constructor(
    blueprint: Blueprint<Parameters, Config, unknown>,
    { name = 'test', atespace = 'test', config }: TestStackOptions<Config> = {},
  ) {
    this.#blueprintName = blueprint.name;
    this.#atespace = new SimulatedAtespace(atespace);
    this.#calls = new Calls(blueprint, asJson(config), this.#atespace);
    this.#simulation = new Simulation({ atespace, name, uid: randomUUID() }, this.#atespace, this.#calls);
  }

  /** Makes a revision and gives its plan, of which nothing is done yet. It fails where `torpor apply` would. */
  apply(parameters: z.input<Schema<Parameters>>, { dryRun = false } = {}): Promise<string[]> {
    const { atespace, name } = this.#simulation.identity;
    const named = {
      metadata: { atespace, name },
      blueprint: this.#blueprintName,
      parameters: asJson(parameters),
    };
    return this.#simulation.apply(create(pb.StackSchema, named), { dryRun });
  }

  /** Takes the next round of steps, and feeds back the state that they leave. Empty once the stack rests. */
  async step(): Promise<string[]> {
    const simulation = this.#simulation;
    if (!simulation.stack.evaluating) simulation.commit(stacks.requestEvaluation(simulation.stack));
    while (simulation.stack.evaluating && !stacks.isDeleting(simulation.stack)) {
      const done = await simulation.evaluate();
      if (done.length > 0) return done;
    }
    return [];
  }

  /** Takes rounds until the stack rests, in whichever phase. */
  async settle(): Promise<string[]> {
    const done: string[] = [];
    for (let rounds = 0; rounds < mostRounds; rounds++) {
      const round = await this.step();
      if (round.length === 0) return done;
      done.push(...round);
    }
    throw new Error(`The stack never rests. Its last steps: ${done.slice(-5).join('; ')}.`);
  }

  /** Tears it down. It fails if a delete hook does, unless forced to run none. */
  delete({ force = false } = {}): Promise<string[]> {
    return this.#simulation.tearDown({ force });
  }

  get status(): TestStatus {
    const { phase, message, revision, blueprint } = present(this.#simulation.stack.status);
    const { results = [], outputs = {}, resources = [] } = blueprint ?? {};
    const severityOf = ({ severity }: pb.StepResult): string =>
      pb.StepResult_Severity[severity || pb.StepResult_Severity.NORMAL].toLowerCase();
    return {
      phase: pb.StackPhase[phase] as TestStatus['phase'],
      message,
      revision,
      results: results.map((result) => `${severityOf(result)} ${result.step}: ${result.message}`),
      outputs,
      notes: Object.fromEntries(resources.filter(({ note }) => note).map(({ id, note }) => [id, note])),
    };
  }

  /** The present revision, with its defaults. */
  get spec(): pb.Stack {
    return presentSpec(this.#simulation.stack);
  }

  /** Those that are published. A generated value reads <SECRET/KEY>. */
  get details(): Record<string, string> {
    return this.#atespace.valuesOf(secretPart, this.#simulation.connectionSecret);
  }

  /** All that exists in the atespace, such as "actor test-db-0". */
  get resources(): string[] {
    return [...this.#atespace.found].flatMap(([{ kind }, all]) =>
      [...all.keys()].map((name) => `${kind.name} ${name}`),
    );
  }

  /** The commands that hooks have run since this was last called. */
  takeCommands(): TestCommand[] {
    return this.#calls.commands.splice(0);
  }

  /** Says how hooks' commands end. Until then each exits with 0. */
  onCommand(respond: CommandResponder): void {
    this.#calls.respond = respond;
  }

  /** As if the operator had changed its configuration, or served another version of it. */
  reregister({ blueprint, config }: { blueprint?: Answerer; config?: object }): void {
    this.#calls.change({ blueprint, config: config && asJson(config) });
  }

  /** Lifts a halt. */
  continue(): void {
    this.#simulation.goOn();
  }

  crash(member: string): void {
    if (!this.#atespace.members.has(member)) throw notFound('actor', member);
    // Two crashes at one time would count as one.
    const crashTime = timestampFromMs(++this.#atespace.nowMs);
    const crash = create(pb.ActorCrashSchema, { message: 'The test crashed it.', crashTime });
    this.#atespace.put(memberPart, member, { state: pb.ActorState.CRASHED, crash });
  }

  /** By its full name, like the three below. It may be the stack's own, or one that the stack observes. */
  setSecret(name: string, values: Record<string, string>): void {
    this.#atespace.putValues(secretPart, name, values);
  }

  setConfigMap(name: string, data: Record<string, string>): void {
    this.#atespace.putValues(configMapPart, name, data);
  }

  setVolume(name: string, capacity: string): void {
    this.#atespace.put(volumePart, name, { spec: { capacity } });
  }

  setStack(
    name: string,
    { ready = true, outputs = {} }: { ready?: boolean; outputs?: Record<string, string> } = {},
  ): void {
    const status = { phase: ready ? pb.StackPhase.READY : pb.StackPhase.PROGRESSING, blueprint: { outputs } };
    const metadata = this.#atespace.metadataFor(name);
    this.#atespace.stacks.set(name, create(pb.StackRecordSchema, { metadata, status }));
  }

  /** Deletes something behind the stack's back. */
  remove(kind: 'actor' | 'secret' | 'configmap' | 'volume' | 'timer' | 'stack', name: string): void {
    if (!this.#atespace.ofKind(kind).delete(name)) throw notFound(kind, name);
  }
}
