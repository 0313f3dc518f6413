import { TorporError } from '#errors';
import { isFromWebPage, type Origin, whyNotLocal } from './call-origin.js';

type AllowedFrom = 'loopback' | 'anywhere' | 'never';

function objectionTo(call: Origin, from: AllowedFrom): string | undefined {
  if (from === 'never') return 'this gateway has TORPOR_BOOTSTRAP=never';
  if (isFromWebPage(call)) return 'it comes from a web page';
  return from === 'anywhere' ? undefined : whyNotLocal(call);
}

export function checkMayBootstrap(call: Origin, from: AllowedFrom): void {
  const objection = objectionTo(call, from);
  if (!objection) return;
  throw new TorporError({
    code: 'PERMISSION_DENIED',
    reason: 'BOOTSTRAP_NOT_LOCAL',
    message: `Bootstrap is refused: ${objection}. Run "torpor bootstrap --endpoint 127.0.0.1:PORT" on a gateway's machine, or see TORPOR_BOOTSTRAP.`,
  });
}
