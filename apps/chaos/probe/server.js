// Keeps the id of every call that it has taken, in memory and in a durable directory, and answers with the
// whole list. So each answer shows which earlier calls its copy knows, and any loss or fork is plain.
const { randomBytes } = require('node:crypto');
const fs = require('node:fs');
const http = require('node:http');
const { json, text } = require('node:stream/consumers');

const callsFile = '/data/calls';
const callsOnFile = () =>
  fs.existsSync(callsFile) ? fs.readFileSync(callsFile, 'utf8').split('\n').filter(Boolean).map(Number) : [];

const memory = callsOnFile();
let copy = { id: randomBytes(8).toString('hex'), bornAt: Date.now(), booted: true };

async function call(id, request, response) {
  fs.appendFileSync(callsFile, `${id}\n`);
  memory.push(id);
  const file = callsOnFile();
  const answer = {
    uid: fs.readFileSync('/self/uid', 'utf8').trim(),
    copy,
    memory: [...memory],
    file: String(file) === String(memory) ? undefined : file,
  };
  // The caller can hold the answer back, across a fault, for as long as it leaves its request open.
  response.flushHeaders();
  await text(request);
  response.end(JSON.stringify({ ...answer, at: Date.now() }));
}

async function serve(request, response) {
  const [, route, id] = request.url.split('/');
  if (route === 'call') return call(Number(id), request, response);
  if (route === 'woken')
    copy = { id: (await json(request)).seed.slice(0, 16), bornAt: Date.now(), booted: false };
  response.end();
}

http.createServer((request, response) => serve(request, response).catch(() => response.destroy())).listen(80);
