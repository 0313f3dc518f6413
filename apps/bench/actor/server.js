// The benchmark's actor. Each answer holds a count, so a lost or doubled request shows.
const fs = require('node:fs');
const http = require('node:http');
const loads = require('./loads.js');

let memory = 0;

/** By path. Each is given the query, and what it returns is sent as JSON. */
const actions = {
  ...loads,
  '/healthz': () => 'ok',
  '/count': () => ++memory,
  '/count-in-file'() {
    const file = (fs.existsSync('/data/count') ? Number(fs.readFileSync('/data/count', 'utf8')) : 0) + 1;
    fs.writeFileSync('/data/count', String(file));
    return { memory: ++memory, file };
  },
};

http
  .createServer((request, response) => {
    const [path, query] = request.url.split('?');
    response.end(JSON.stringify(actions[path](new URLSearchParams(query))));
  })
  .listen(80);
