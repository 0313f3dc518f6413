import { existsSync, writeFileSync } from 'node:fs';
import { linksDirectory } from '#console-links';
import { connectionFile } from '#sdk';
import { temporaryDirectory } from '#test-harness';
import { printLink } from './print-link.js';

it.each([{ tokenFile: 'alice.token' }, { endpoint: 'https://torpor.example' }])(
  "makes no link of root's for %j",
  async (flags) => {
    const data = temporaryDirectory();
    writeFileSync(
      connectionFile(data),
      '{"grpc": "127.0.0.1:1", "http": "http://127.0.0.1:2", "token": "root"}',
    );
    await expect(printLink({ data, ...flags })).rejects.toThrow('signs in as root to the local Torpor');
    expect(existsSync(linksDirectory(data))).toBe(false);
  },
);
