// Counts its visits in Redis. All that it knows of Redis is one connection detail.
const { readFile } = require('node:fs/promises');
const http = require('node:http');
const Redis = require('ioredis');

async function countVisit() {
  // Read each time: the golden build has no details, and a wake may bring a new password.
  const url = await readFile('/run/torpor/secrets/connection/app-url', 'utf8');
  // A connection for each visit, so that none keeps Redis awake.
  const redis = new Redis(url, { lazyConnect: true, enableReadyCheck: false, retryStrategy: null });
  redis.on('error', (error) => console.error(error.message));
  try {
    return { visits: await redis.incr('visits') };
  } finally {
    redis.disconnect();
  }
}

http
  .createServer(async (request, response) => {
    if (request.url === '/healthz') return response.end('ok\n');
    try {
      const answer = await countVisit();
      response.setHeader('content-type', 'application/json').end(`${JSON.stringify(answer)}\n`);
    } catch (error) {
      response.writeHead(502).end(`${error.message}\n`);
    }
  })
  .listen(80);
