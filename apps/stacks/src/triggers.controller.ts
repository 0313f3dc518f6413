import { Controller, type OnApplicationBootstrap } from '@nestjs/common';
import {
  configMapKind,
  type Identity,
  identityOf,
  type Kind,
  present,
  presentSpec,
  secretKind,
  stackKind,
  stackOfCommit,
  stacks,
  timerKind,
  volumeKind,
} from '#domain';
import { Reactions, Resources } from '#event-store';
import { Handles } from '#messaging';
import { type NoteMemberChangeRequest, StackPhase, StackWorkService } from '#protocol';
import { Dependencies } from './dependencies.js';

/** Members are not among them: a consumer of actors would be handed every wake, so their service says when. */
const followedKinds: Kind[] = [secretKind, configMapKind, volumeKind, timerKind];

const redefinition = /^torpor\.v1\.(Secret|ConfigMap|Volume|Timer)(Created|Updated|Changed|Deleted)$/;

/** Sets off an evaluation when something changes that a stack owns or waits for. One at rest costs nothing. */
@Controller()
export class TriggersController implements OnApplicationBootstrap {
  constructor(
    private readonly resources: Resources,
    private readonly reactions: Reactions,
    private readonly dependencies: Dependencies,
  ) {}

  onApplicationBootstrap(): void {
    for (const kind of followedKinds) {
      this.reactions.add({
        name: `follow-${kind.name}s-of-stacks`,
        kind,
        when: (commit) =>
          stackOfCommit(commit) !== undefined &&
          commit.events.some(({ $typeName }) => redefinition.test($typeName)),
        run: (commit) => this.request({ ...present(stackOfCommit(commit)), atespace: commit.ref.atespace }),
      });
    }
    this.reactions.add({
      name: 'release-waiting-stacks',
      kind: stackKind,
      when: ({ state, events }) =>
        state?.status?.phase === StackPhase.READY &&
        events.some(({ $typeName }) => $typeName === 'torpor.v1.StackEvaluated'),
      run: async ({ ref }) => {
        for (const other of await this.dependencies.dependentsBeside(ref))
          if (other.status?.phase === StackPhase.WAITING && presentSpec(other).dependsOn.includes(ref.name))
            await this.request(identityOf(other));
      },
    });
  }

  @Handles(StackWorkService.method.noteMemberChange)
  noteMemberChange({ member, stack }: NoteMemberChangeRequest): Promise<void> {
    return this.request({ ...present(stack), atespace: present(member).atespace });
  }

  private async request({ atespace, name, uid }: Identity): Promise<void> {
    await this.resources.changeIfPresent(stackKind, { atespace, name, uid }, stacks.requestEvaluation);
  }
}
