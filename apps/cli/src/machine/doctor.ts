import { diagnose } from '#toolchain';

export async function doctor(): Promise<void> {
  for (const { subject, detail, remedy } of await diagnose()) {
    process.stdout.write(`${(remedy ? 'missing' : 'ok').padEnd(9)}${subject.padEnd(13)}${detail}\n`);
    if (!remedy) continue;
    process.stdout.write(`${' '.repeat(22)}${remedy}\n`);
    process.exitCode = 1;
  }
}
