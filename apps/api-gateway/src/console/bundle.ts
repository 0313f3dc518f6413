import { readdir, readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';

export type Asset = { type: string; plain: Buffer; gzipped: Buffer };

/** The console as Vite built it. A request picks from this, so its path never reaches the file system. */
export type Bundle = { page: string; assets: Map<string, Asset> };

const types: Record<string, string> = {
  '.css': 'text/css; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.svg': 'image/svg+xml',
};

export async function readBundle(directory: string): Promise<Bundle> {
  const page = await readFile(join(directory, 'index.html'), 'utf8');
  const assets = new Map<string, Asset>();
  for (const name of await readdir(join(directory, 'assets'))) {
    const plain = await readFile(join(directory, 'assets', name));
    const type = types[extname(name)] ?? 'application/octet-stream';
    assets.set(`assets/${name}`, { type, plain, gzipped: await promisify(gzip)(plain) });
  }
  return { page, assets };
}
