import { ensureToolchain, linuxOnly } from '#toolchain';
import { remark } from '../output/terminal.js';

export async function setup(): Promise<void> {
  if (process.platform === 'linux') await ensureToolchain({ onProgress: remark });
  else remark(`The torpor command and the SDK are ready. ${linuxOnly}`);
}
