import { create } from '@bufbuild/protobuf';
import { Injectable } from '@nestjs/common';
import { admit, admitRendering, admitResults, InvalidRequest } from '#admission';
import { blueprintKind, blueprints, fatalOf, globalRef, preconditionFailed, refOf } from '#domain';
import { Resources } from '#event-store';
import { Background, Bus } from '#messaging';
import * as pb from '#protocol';

/** A stack with its metadata, its blueprint and its parameters. */
type Named = pb.Stack;

function checked<Result>({ blueprint }: Named, check: () => Result): Result {
  try {
    return check();
  } catch (error) {
    if (!(error instanceof InvalidRequest)) throw error;
    throw preconditionFailed(
      'BLUEPRINT_INVALID',
      `The answer of the blueprint "${blueprint}" is invalid: ${error.message}`,
    );
  }
}

const mismatch = (): InvalidRequest =>
  new InvalidRequest([{ path: '', cause: 'it does not answer the question' }]);

/** Fails for a fatal result, and for a rendering that is no valid stack. */
export function specOf(stack: Named, rendering: pb.Rendering): pb.Stack {
  const fatal = fatalOf(stack.blueprint, rendering);
  if (fatal) throw fatal;
  return checked(stack, () => admitRendering(stack, rendering));
}

/** Asks a stack's blueprint, and trusts nothing of the answer. */
@Injectable()
export class BlueprintCalls {
  constructor(
    private readonly resources: Resources,
    private readonly bus: Bus,
    private readonly background: Background,
  ) {}

  find({ blueprint }: Named): Promise<pb.BlueprintRecord | undefined> {
    return this.resources.find(blueprintKind, globalRef(blueprint));
  }

  /** Only its results and outputs are checked. The rest is for `specOf`. */
  async render(stack: Named, value: pb.RenderQuestion): Promise<pb.Rendering> {
    blueprints.offeredTo(refOf(stack.metadata), stack.blueprint, await this.find(stack));
    const answer = await this.ask(stack, { case: 'render', value });
    return checked(stack, () => {
      if (answer?.case !== 'rendering') throw mismatch();
      admitResults(answer.value);
      return answer.value;
    });
  }

  async hook(stack: Named, value: pb.HookQuestion): Promise<pb.HookAnswer> {
    const answer = await this.ask(stack, { case: 'hook', value });
    return checked(stack, () => {
      if (answer?.case !== 'hook') throw mismatch();
      return admit(pb.HookAnswerSchema, answer.value);
    });
  }

  private async ask(
    { metadata, blueprint, parameters }: Named,
    question: pb.BlueprintCall['question'],
  ): Promise<pb.BlueprintAnswer['answer'] | undefined> {
    const call = create(pb.BlueprintCallSchema, { blueprint, stack: refOf(metadata), parameters, question });
    const { answer } = await this.bus.call(
      pb.BlueprintWorkService.method.callBlueprint,
      { call },
      { signal: this.background.signal },
    );
    return answer?.answer;
  }
}
