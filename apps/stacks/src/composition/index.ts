import { BlueprintCalls } from './blueprint-calls.js';
import { Composer } from './composer.js';
import { HookRunner } from './hook-runner.js';
import { commandProviders } from './member-commands.js';
import { Proposals } from './proposals.js';
import { Renderer } from './renderer.js';
import { Scenes } from './scenes.js';

export { Composer } from './composer.js';
export { CompositionTriggersController } from './triggers.controller.js';
export { Proposals };

/** For stacks that name a blueprint. */
export const compositionProviders = [
  BlueprintCalls,
  Composer,
  HookRunner,
  Proposals,
  Renderer,
  Scenes,
  ...commandProviders,
];
