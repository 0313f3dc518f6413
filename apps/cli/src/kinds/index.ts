import { actor } from './actor.js';
import { actorTemplate } from './actor-template.js';
import { atespace } from './atespace.js';
import { blueprint } from './blueprint.js';
import { configMap } from './config-map.js';
import { egressPolicy } from './egress-policy.js';
import type { Kind, Writable } from './kind.js';
import { operation } from './operation.js';
import { policy } from './policy.js';
import { quota } from './quota.js';
import { secret } from './secret.js';
import { actorSettings, templateSettings } from './settings.js';
import { stack } from './stack.js';
import { storageClass } from './storage-class.js';
import { tag } from './tag.js';
import { timer } from './timer.js';
import { token } from './token.js';
import { user } from './user.js';
import { volume } from './volume.js';
import { volumeSnapshot } from './volume-snapshot.js';
import { webhook } from './webhook.js';
import { worker } from './worker.js';

/** In the order in which `apply` sends them. */
export const kinds: Kind[] = [
  atespace,
  quota,
  secret,
  configMap,
  storageClass,
  volume,
  volumeSnapshot,
  webhook,
  actorTemplate,
  templateSettings,
  blueprint,
  stack,
  actor,
  actorSettings,
  tag,
  timer,
  egressPolicy,
  operation,
  worker,
  policy,
  user,
  token,
];

export const writableKinds = kinds.filter((kind): kind is Writable => kind.manifest !== undefined);
