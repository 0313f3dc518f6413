import { readVariable } from './environment.js';

/** The sandbox configs that templates may name, each with its own runsc if it has one. */
export function sandboxConfigs(): Map<string, { runsc?: string }> {
  const given = readVariable('TORPOR_SANDBOX_CONFIGS')?.split(',') ?? [];
  return new Map(
    ['gvisor-default', ...given].map((text) => {
      const [name = '', ...path] = text.split('=');
      return [name, { runsc: path.join('=') || undefined }];
    }),
  );
}
