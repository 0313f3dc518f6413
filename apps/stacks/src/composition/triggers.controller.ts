import { Controller, type OnApplicationBootstrap } from '@nestjs/common';
import {
  blueprintKind,
  compositionOf,
  identityOf,
  type Kind,
  presentSpec,
  type Ref,
  refOf,
  stackKind,
  stacks,
} from '#domain';
import { hasCode } from '#errors';
import { Reactions, Resources } from '#event-store';
import { Background, Handles, type Reply } from '#messaging';
import { Catalog, stackListing } from '#projections';
import * as pb from '#protocol';
import { afterWaiting } from '../waiting.js';
import { digestOfOutside, observables, Scenes } from './scenes.js';

const { nameStacksOfBlueprint } = pb.BlueprintUseService.method;

const stacksNamed = 10;
const evaluationWaitMs = 10_000;

const redefinition =
  /^torpor\.v1\.((Secret|ConfigMap)Updated|(Secret|ConfigMap|Volume|Stack)(Created|Deleted)|Stack(Revised|Halted|DeletionStarted))$/;

const isNews = (event: { $typeName: string; phase?: pb.StackPhase }): boolean =>
  redefinition.test(event.$typeName) ||
  (event.$typeName === 'torpor.v1.StackEvaluated' &&
    (event.phase === pb.StackPhase.READY || event.phase === pb.StackPhase.DEGRADED));

/** Sets off an evaluation when a stack's blueprint changes, or something that it observes. */
@Controller()
export class CompositionTriggersController implements OnApplicationBootstrap {
  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly catalog: Catalog,
    private readonly scenes: Scenes,
    private readonly background: Background,
  ) {}

  onApplicationBootstrap(): void {
    this.reactions.add({
      name: 'render-stacks-of-blueprints',
      kind: blueprintKind,
      when: () => true,
      run: async ({ ref }) => {
        for (const stack of await this.catalog.all(stackListing, { matching: { blueprint: ref.name } }))
          await this.resources.changeIfPresent(stackKind, identityOf(stack), stacks.requestEvaluation);
      },
    });
    for (const kind of observables) {
      this.reactions.add({
        name: `tell-observers-of-${kind.name}s`,
        kind,
        when: ({ events }) => events.some(isNews),
        run: ({ ref }) => this.tellObservers(kind, ref),
      });
    }
  }

  @Handles(nameStacksOfBlueprint)
  async nameStacks({
    blueprint,
  }: pb.NameStacksOfBlueprintRequest): Promise<Reply<typeof nameStacksOfBlueprint>> {
    const { records } = await this.catalog.page(stackListing, {
      matching: { blueprint },
      limit: stacksNamed,
    });
    return { stacks: records.map(({ metadata }) => refOf(metadata)) };
  }

  /** Only if they would see a difference, or two stacks that observe each other would never rest. */
  private async tellObservers(kind: Kind, { atespace, name }: Ref): Promise<void> {
    const patienceEndMs = performance.now() + evaluationWaitMs;
    for (const stack of await this.catalog.all(stackListing, { atespace, matching: { observing: true } })) {
      if (!compositionOf(presentSpec(stack)).observes.includes(`${kind.name}/${name}`)) continue;
      const outside = digestOfOutside(await this.scenes.outsideOf(stack));
      const differs = ({ composition }: pb.StackRecord): boolean => composition?.inputs?.outside !== outside;
      // An evaluation under way may yet record something else that it saw.
      await afterWaiting(this.resources, stack, {
        isBusy: (now) => now.evaluating && !differs(now),
        limitMs: patienceEndMs - performance.now(),
        signal: this.background.signal,
      }).catch((error: unknown) => {
        if (!hasCode(error, 'NOT_FOUND')) throw error;
      });
      await this.resources.changeIfPresent(stackKind, identityOf(stack), (now) =>
        now.evaluating || differs(now) ? stacks.requestEvaluation(now) : [],
      );
    }
  }
}
