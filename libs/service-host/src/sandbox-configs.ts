import { z } from 'zod';
import { readEnvironment } from './environment.js';

const entry = '[a-z0-9]([-a-z0-9.]*[a-z0-9])?(=[^,]+)?';

/** The sandbox configs that templates may name, each with its own runsc if it has one. */
export function sandboxConfigs(): Map<string, { runsc?: string }> {
  const form = z
    .string()
    .regex(new RegExp(`^${entry}(,${entry})*$`), 'use NAME or NAME=RUNSC_PATH, with commas between');
  const given =
    readEnvironment({ TORPOR_SANDBOX_CONFIGS: form.optional() }).TORPOR_SANDBOX_CONFIGS?.split(',') ?? [];
  return new Map(
    ['gvisor-default', ...given].map((text) => {
      const [name = '', ...path] = text.split('=');
      return [name, { runsc: path.join('=') || undefined }];
    }),
  );
}
