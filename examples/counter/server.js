// An ordinary HTTP server. It uses nothing of Torpor's, and does not know that it sleeps.
const fs = require('node:fs');
const http = require('node:http');

const countFile = '/data/count';
let inMemory = 0;

function countInFile() {
  const count = (fs.existsSync(countFile) ? Number(fs.readFileSync(countFile, 'utf8')) : 0) + 1;
  fs.writeFileSync(countFile, String(count));
  return count;
}

http
  .createServer((request, response) => {
    if (request.url === '/healthz') return response.end('ok\n');
    response.setHeader('content-type', 'application/json');
    response.end(`${JSON.stringify({ memory: ++inMemory, file: countInFile() })}\n`);
  })
  .listen(80);
