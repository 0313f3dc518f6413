import { runServices } from '#service-host';
import { serviceLoaders } from './service-loaders.js';

export function serve(names: string[]): void {
  const chosen = Object.entries(serviceLoaders).filter(
    ([name]) => names.includes(name) || names.includes('all'),
  );
  runServices(chosen.map(([, loader]) => loader));
}
