import { create } from '@bufbuild/protobuf';
import { IdlePolicySchema } from '#protocol';
import { Instance } from '../instances/instance.js';
import { excessOf, noFiles } from '../storage/disk-limit.js';
import { instanceOf, instanceRecord, recordOf } from './records.js';

const files = { bytes: 32 * 2 ** 20, entries: 3 };

function storedRecord() {
  const actor = { atespace: 'test', name: 'a', uid: '1' };
  const instance = new Instance(actor, 1, '', { cpuMillis: 0, memoryBytes: 0 }, create(IdlePolicySchema));
  Object.assign(instance, { sandbox: { id: 's' }, provenance: {}, initialFiles: files });
  return JSON.parse(JSON.stringify(recordOf(instance)));
}

const adopted = (stored: unknown) => instanceOf(instanceRecord.parse(stored), '');

it('lets an adopted actor stay as far over its maxDisk as it was started', () => {
  const allowance = {
    maxDisk: files.bytes / 2,
    bookedMemory: 0,
    initial: adopted(storedRecord()).initialFiles,
  };
  expect(excessOf({ files, memoryBytes: 0 }, allowance)).toBeUndefined();
});

it('reads the record of a release that kept no size of the files', () => {
  expect(adopted({ ...storedRecord(), initialFiles: undefined }).initialFiles).toEqual(noFiles);
});
