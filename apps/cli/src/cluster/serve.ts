import { closest } from 'fastest-levenshtein';
import { runServices } from '#service-host';
import { badInput } from '../bad-input.js';
import { checkEnvironment } from './check-environment.js';
import { serviceLoaders } from './service-loaders.js';

const all = 'all';

export function serve(names: string[], { allowPlaintext }: { allowPlaintext?: boolean }): void {
  if (allowPlaintext) process.env.TORPOR_ALLOW_PLAINTEXT = 'true';
  const known = [...Object.keys(serviceLoaders), all];
  for (const name of names.filter((name) => !known.includes(name))) {
    if (name === 'worker') throw badInput('A worker has a command of its own: torpor worker --join URL.');
    throw badInput(
      `There is no service "${name}". The nearest is ${closest(name, known)}; the choices are ${known.join(', ')}.`,
    );
  }
  const chosen = Object.entries(serviceLoaders).filter(
    ([name]) => names.includes(name) || names.includes(all),
  );
  checkEnvironment(chosen.map(([name]) => name));
  runServices(
    chosen.map(([, loader]) => loader),
    chosen.length === 1 ? chosen[0]?.[0] : undefined,
  );
}
