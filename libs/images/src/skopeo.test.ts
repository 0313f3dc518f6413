import { temporaryDirectory } from '#test-harness';
import { digestOfTag } from './index.js';

it('says how to install skopeo when it is missing', async () => {
  jest.replaceProperty(process, 'env', { PATH: temporaryDirectory() });
  const remote = { registry: '127.0.0.1:1', repository: 'shop', plainHttp: true };
  await expect(digestOfTag(remote, 'v1', new AbortController().signal)).rejects.toMatchObject({
    code: 'UNAVAILABLE',
    message: expect.stringContaining('apt-get install skopeo'),
  });
});
