// A code sandbox for each user. It is made at their first request, and sleeps between their visits.
//
//   torpor deploy examples/code-sandbox/workspace --name playground/sandbox --with node
//   node examples/code-sandbox/server.mjs [PORT]
//   curl -u alice: -d 'fs.writeFileSync("hello.txt", "hi")' localhost:8080/run
//   curl -u alice: localhost:8080/files/hello.txt
//   curl -u alice: -X POST localhost:8080/undo
import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Torpor } from 'torpor/sdk';

const torpor = new Torpor({ atespace: 'playground' });
const statuses = { NOT_FOUND: 404, INVALID_ARGUMENT: 400, FAILED_PRECONDITION: 409, UNAVAILABLE: 503 };
const maxCodeBytes = 1024 * 1024;

/** A stand-in for your own login: it believes whichever name it is told. */
function userOf({ headers }) {
  const credentials = Buffer.from(headers.authorization?.replace(/^Basic /, '') ?? '', 'base64');
  return credentials.toString().split(':')[0];
}

/** A hash makes a valid name of any user's id, such as an email address. */
function sandboxOf(user, signal) {
  const name = `user-${createHash('sha256').update(user).digest('hex').slice(0, 32)}`;
  return torpor.actors.getOrCreate(name, { template: 'sandbox', anyTemplate: true, signal });
}

async function answer(request, signal) {
  const user = userOf(request);
  if (!user) return [401, { error: 'Say who you are, as with curl -u NAME:' }];
  const route = `${request.method} ${request.url}`;

  if (route === 'POST /run') {
    if (!(request.headers['content-length'] <= maxCodeBytes)) return [413, { error: 'Send up to 1 MiB.' }];
    const sandbox = await sandboxOf(user, signal);
    await sandbox.checkpoint({ name: 'before-run', signal });
    const program = ['node', '--eval', 'eval(fs.readFileSync(0, "utf8"))'];
    return [200, await sandbox.exec(program, { stdin: await text(request), timeoutMs: 30_000, signal })];
  }
  if (route === 'POST /undo') {
    await (await sandboxOf(user, signal)).rewind('before-run', { signal });
    return [200, { undone: true }];
  }
  if (route.startsWith('GET /files/')) {
    const path = decodeURIComponent(request.url.slice('/files/'.length));
    const { files } = await sandboxOf(user, signal);
    return [200, { content: await files.readText(path, { maxBytes: maxCodeBytes, signal }) }];
  }
  return [404, { error: 'Use POST /run, POST /undo or GET /files/PATH.' }];
}

const server = createServer(async (request, response) => {
  // If the user leaves, their code is killed.
  const left = new AbortController();
  response.on('close', () => left.abort());
  const [status, body] = await answer(request, left.signal).catch((error) => [
    statuses[error.code] ?? 500,
    { error: error.message },
  ]);
  response.writeHead(status, { 'content-type': 'application/json' }).end(`${JSON.stringify(body)}\n`);
});

server.listen(Number(process.argv[2] ?? 8080), '127.0.0.1', () =>
  console.log(`Listening on http://127.0.0.1:${server.address().port}`),
);
