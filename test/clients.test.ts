import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify, stripVTControlCharacters } from 'node:util';
import { toJson } from '@bufbuild/protobuf';
import Ajv from 'ajv/dist/2020';
import addFormats from 'ajv-formats';
import { eventually, ref, useInstallation } from '#test-harness';
import { packageRoot } from '#toolchain';
import { publicServices } from '../apps/api-gateway/src/public-api.js';
import { sampleRequest } from './sample-requests.js';

const site = useInstallation({ args: ['--workers', '1', '--slots', '2'] });
afterEach(() => site.deleteActors());

const execute = promisify(execFile);
const environment = () => ({ PATH: process.env.PATH, TORPOR_DATA: site.torpor.data, TERM: 'xterm-256color' });
const atespaces = async () =>
  (await site.api.control.listAtespaces({})).atespaces.map(({ metadata }) => metadata?.name);

describe('the OpenAPI document', () => {
  const text = readFileSync(join(packageRoot(), 'proto/openapi.json'), 'utf8');
  // Closed here, so that a field which the document lacks is noticed.
  const document = JSON.parse(text, (_, value) =>
    value?.type === 'object' && value.properties ? { ...value, additionalProperties: false } : value,
  );
  const ajv = addFormats(new Ajv({ strict: false, inlineRefs: false, code: { optimize: false } }), [
    'date-time',
    'int32',
    'double',
  ]);
  for (const name of ['int64', 'uint64']) ajv.addFormat(name, true);
  ajv.addSchema({ components: document.components }, 'api');

  const methods = publicServices.flatMap((service) => service.methods).filter(({ name }) => name !== 'Exec');
  const pathOf = ({ parent, name }) => `/${parent.typeName}/${name}`;
  function faultsOf({ content }, value) {
    const { $ref } = content['application/json']?.schema ?? content['application/connect+json']['x-message'];
    const validate = ajv.getSchema(`api${$ref}`);
    return validate(value) ? [] : [`${$ref}: ${ajv.errorsText(validate.errors)}`];
  }
  // Making samples and validators can block this process for longer than the gateway keeps an idle connection.
  const unkept = { connection: 'close' };
  const request = (path: string, init: RequestInit = {}) => {
    const { http, token } = site.torpor.connection();
    return fetch(http + path, {
      ...init,
      headers: { ...unkept, authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    });
  };

  it('is served without a token, and has every method but the one that needs gRPC', async () => {
    const served = await fetch(`${site.torpor.connection().http}/openapi.json`, { headers: unkept });
    expect(await served.text()).toBe(text);
    expect(Object.keys(document.paths).sort()).toEqual([...methods.map(pathOf), '/events'].sort());
  });

  it('allows a valid request of each method, and what the gateway answers to those that read', async () => {
    await site.createActor('workbench');
    await site.count('workbench');
    const faults = [];
    const statuses = [];
    for (const method of methods) {
      const { requestBody, responses } = document.paths[pathOf(method)].post;
      const body = toJson(method.input, sampleRequest(method, site, ref('workbench')));
      faults.push(...faultsOf(requestBody, body));
      if (method.methodKind !== 'unary' || !/^(Get|List|Search|Describe|Who)/.test(method.name)) continue;
      const response = await request(pathOf(method), { method: 'POST', body: JSON.stringify(body) });
      statuses.push(response.status);
      faults.push(
        ...faultsOf(
          responses[response.status] ?? document.components.responses.Failure,
          await response.json(),
        ),
      );
      if (!response.ok) expect(response.headers.get('torpor-reason')).toMatch(/^[A-Z_]+$/);
    }
    expect(faults).toEqual([]);
    expect(statuses.filter((status) => status === 200).length).toBeGreaterThan(30);
    expect(statuses).toContain(404);
    expect(faultsOf(document.paths['/ateapi.Control/GetActor'].post.requestBody, {})).toHaveLength(1);
  });

  it('names the parameters that GET /events takes', async () => {
    const refusal = await (await request('/events?unknown=1')).json();
    expect(faultsOf(document.components.responses.Failure, refusal)).toEqual([]);
    for (const parameter of document.paths['/events'].get.parameters)
      if (parameter.in === 'query') expect(refusal.message).toMatch(new RegExp(`\\b${parameter.name}\\b`));
  });
});

describe('the Python client', () => {
  const python = (...args: string[]) =>
    execute('python3', ['-B', ...args], { cwd: join(packageRoot(), 'examples/python'), env: environment() });

  it('makes, calls, suspends, wakes and deletes an actor', async () => {
    const { stdout } = await python('client.py', 'test/workbench');
    expect(stdout.trimEnd().split('\n')).toEqual([
      expect.stringMatching(/^Created test\/python-/),
      'It answers 200 {"memory":1,"file":1}',
      'It is ACTOR_STATE_SUSPENDED',
      'It answers 200 {"memory":2,"file":2}',
      expect.stringMatching(/^Actors: python-\w+$/),
      expect.stringMatching(/^Events: .*ActorCreated .*ActorSuspended .*ActorResumed/),
      'Deleted, so now: not_found',
    ]);
  });

  it('follows pages, and raises the failure of a stream', async () => {
    for (const name of ['a', 'b', 'c']) await site.createActor(name);
    const program = `
from client import Torpor, TorporError
torpor = Torpor.local()
print(len(list(torpor.items("ateapi.Control/ListActors", "actors", atespace="test", pageSize=1))))
try:
    list(torpor.stream("torpor.v1.LogService/ReadEvents", atespace="No"))
except TorporError as error:
    print(error.code, error.reason)`;
    expect((await python('-c', program)).stdout).toBe('3\ninvalid_argument INVALID_REQUEST\n');
  });
});

/** Runs the command on a terminal of its own, and then says how it ended and whether the modes are as before. */
function onTerminal(words: string) {
  const command = `before=$(stty -g); "$NODE" "$CLI" ${words}; echo "exit $?"; [ "$before" = "$(stty -g)" ] && echo same modes`;
  const programs = {
    NODE: process.execPath,
    CLI: join(packageRoot(), 'dist/apps/cli/src/main.js'),
    SHELL: '/bin/sh',
  };
  const child = spawn('setpriv', ['--pdeathsig', 'TERM', 'script', '-qc', command, '/dev/null'], {
    env: { ...environment(), ...programs },
  });
  const closed = once(child, 'close');
  let output = '';
  child.stdout.setEncoding('utf8').on('data', (text) => {
    output += text;
  });
  return {
    shows: (pattern: RegExp) => eventually(() => expect(stripVTControlCharacters(output)).toMatch(pattern)),
    /** Gives what was printed once wrapping, the cursor and the screen were back. */
    async interrupt() {
      child.stdin.write('\x03');
      await closed;
      return output.split('\x1b[?7h\x1b[?25h\x1b[?1049l')[1];
    },
  };
}

describe('torpor top', () => {
  it('follows an actor, and gives the terminal back at Ctrl-C', async () => {
    await site.createActor('ann');
    const terminal = onTerminal('top -a test --interval 0.2s');
    await terminal.shows(/test\/ann +SUSPENDED/);
    await site.count('ann');
    await terminal.shows(/ACTIVE +█+░+ 1\/2.*test\/ann +RUNNING/);
    expect(await terminal.interrupt()).toBe('exit 0\r\nsame modes\r\n');
  });

  it('prints one plain reading to a pipe', async () => {
    await site.createActor('bob');
    const { code, stdout } = await site.torpor.cli('top');
    expect([code, stdout.includes('\x1b')]).toEqual([0, false]);
    expect(stdout).toMatch(/\n1 actor +· 1 suspended\n.*\ntest\/bob +SUSPENDED/s);
  });
});

describe('torpor demo', () => {
  it('wakes more actors than there are slots, and leaves nothing at Ctrl-C', async () => {
    const before = await atespaces();
    const terminal = onTerminal('demo --actors 4 --callers 2 --duration 10m');
    await terminal.shows(/4 actors on 2 slots/);
    await terminal.shows(/woke in \d+ ms and went on counting/);
    expect(await terminal.interrupt()).toMatch(
      /every count right\r\n.*Deleting the atespace.*exit 0\r\nsame modes\r\n$/s,
    );
    expect(await atespaces()).toEqual(before);
  }, 240_000);
});
