// The counter, with a few more routes through which tests make an actor do things.
const fs = require('node:fs');
const http = require('node:http');
const { json } = require('node:stream/consumers');

const countFile = '/data/count';
let memory = 0;

const routes = {
  '/healthz': (_request, response) => response.end('ok'),
  '/': (_request, response) => {
    const file = (fs.existsSync(countFile) ? Number(fs.readFileSync(countFile, 'utf8')) : 0) + 1;
    fs.writeFileSync(countFile, String(file));
    response.end(JSON.stringify({ memory: ++memory, file }));
  },
  '/echo': (request, response) => {
    response.flushHeaders();
    request.pipe(response);
  },
  '/request': ({ method, url, rawHeaders }, response) => {
    response.setHeader('set-cookie', ['a=1', 'b=2']);
    response.end(JSON.stringify({ method, url, rawHeaders }));
  },
  '/reseed': async (request, response) => {
    globalThis.woken = [...(globalThis.woken ?? []), { method: request.method, ...(await json(request)) }];
    response.end();
  },
  '/drop-if-reused': ({ socket }, response) => {
    if (socket.bytesWritten === 0) return response.end();
    globalThis.dropped = (globalThis.dropped ?? 0) + 1;
    socket.resetAndDestroy();
  },
  '/refuse': (_request, response) => response.writeHead(500).end(),
  '/exit': () => {
    console.error('giving up on purpose');
    process.exit(3);
  },
  // Evaluates the body, for what only one test needs.
  '/run': async (request, response) => {
    let source = '';
    for await (const piece of request) source += piece;
    const run = new Function('require', 'fs', `return (async () => ${source})()`);
    response.end(JSON.stringify((await run(require, fs).catch((error) => error.code)) ?? null));
  },
};

http
  .createServer((request, response) => routes[request.url.split('?')[0]](request, response))
  .listen(process.env.PORT ?? 80);
