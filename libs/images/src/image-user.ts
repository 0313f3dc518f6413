import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { resolveInRoot, statsAt } from './resolve-path.js';

export type ImageUser = { uid: number; gid: number };

const maxTableBytes = 4 * 1024 * 1024;

const idOf = (text = ''): number | undefined =>
  /^\d{1,10}$/.test(text) && Number(text) < 2 ** 32 - 1 ? Number(text) : undefined;

async function readTable(rootfs: string, path: string): Promise<string[][]> {
  const location = join(rootfs, resolveInRoot(rootfs, path));
  const stats = statsAt(location);
  if (!stats?.isFile() || stats.size > maxTableBytes) return [];
  return (await readFile(location, 'utf8')).split('\n').map((line) => line.split(':'));
}

/** Reads `USER` or `USER:GROUP`, each a name or a number, by the image's own tables. Empty means root. */
export async function resolveUser(rootfs: string, text: string): Promise<{ user: ImageUser; home: string }> {
  const [name, group] = text.split(':');
  const user = name || '0';
  const number = idOf(user);
  const account = (await readTable(rootfs, '/etc/passwd')).find((row) =>
    number === undefined ? row[0] === user : idOf(row[2]) === number,
  );
  const uid = number ?? idOf(account?.[2]) ?? (user === 'root' ? 0 : undefined);
  if (uid === undefined) throw new Error(`its user ${JSON.stringify(user)} is not in its /etc/passwd`);
  const home = account?.[5]?.startsWith('/') ? account[5] : '/';
  if (!group) return { user: { uid, gid: idOf(account?.[3]) ?? 0 }, home };
  const gid =
    idOf(group) ?? idOf((await readTable(rootfs, '/etc/group')).find((row) => row[0] === group)?.[2]);
  if (gid === undefined) throw new Error(`its group ${JSON.stringify(group)} is not in its /etc/group`);
  return { user: { uid, gid }, home };
}
