// Speaks what ingress carries: HTTP and WebSocket on ports 80 and 8080, and gRPC on 50051.
// Whoever packs it copies `ws` in.
const http = require('node:http');
const http2 = require('node:http2');
const { text } = require('node:stream/consumers');
const { WebSocketServer } = require('ws');

/** What has happened here, for tests to ask about. */
const notes = [];
const subscribers = new Set();

const routes = {
  '/healthz': (_request, response) => response.end('ok'),
  '/notes': (_request, response) => response.end(JSON.stringify(notes)),
  '/request': async (request, response) => {
    const body = await text(request).catch(() => void notes.push('upload aborted'));
    const { method, httpVersion, headers, trailers, socket } = request;
    const answer = JSON.stringify({ method, httpVersion, headers, trailers, body, port: socket.localPort });
    response.setHeader('content-length', Buffer.byteLength(answer)).end(Buffer.from(answer));
  },
  '/trailers': (_request, response) => {
    response.writeEarlyHints({ link: '</style.css>; rel=preload' });
    response.setHeader('trailer', 'x-sum').write('body');
    response.addTrailers({ 'x-sum': '42' });
    response.end();
  },
  '/early': (_request, response) => response.writeHead(413).end('too large'),
  '/deaf': (_request, response) => response.flushHeaders(),
  '/events': (_request, response) => {
    response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
    subscribers.add(response);
    response.on('close', () => subscribers.delete(response) && notes.push('events closed'));
  },
  '/publish': async (request, response) => {
    const data = await text(request);
    for (const subscriber of subscribers) subscriber.write(`data: ${data}\n\n`);
    response.end();
  },
  '/raw': ({ socket, headers }) => socket.end(Buffer.from(headers['x-answer'], 'base64')),
};

const webSockets = new WebSocketServer({ noServer: true });

function upgrade(request, socket, head) {
  socket.on('error', () => {});
  if (request.url === '/refused') return socket.end('HTTP/1.1 403 No\r\nContent-Length: 7\r\n\r\nnot you');
  if (request.headers.upgrade === 'echo') {
    socket.write('HTTP/1.1 101 Yes\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nhello ');
    return socket.pipe(socket);
  }
  webSockets.handleUpgrade(request, socket, head, (peer) => {
    notes.push(request.headers);
    peer.on('message', (data, binary) => peer.send(data, { binary }));
    peer.on('close', (code) => notes.push(`closed with ${code}`));
  });
}

function grpcMessage(content) {
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(Buffer.byteLength(content), 1);
  return Buffer.concat([prefix, Buffer.from(content)]);
}

function serveCall(stream, headers) {
  stream.on('error', () => {});
  const head = { ':status': 200, 'content-type': 'application/grpc' };
  const method = headers[':path'].split('/').at(-1);
  if (method === 'Fail')
    return stream.respond({ ...head, 'grpc-status': 9, 'grpc-message': 'not%20now' }, { endStream: true });
  if (method === 'Drop') return stream.session.destroy();
  stream.respond(head, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': 0, 'x-sum': '42' }));
  if (method === 'Echo') stream.pipe(stream);
  else stream.resume().end(grpcMessage(JSON.stringify(headers)));
}

http2.createServer().on('stream', serveCall).listen(50051);

for (const port of [8080, 80]) {
  const server = http.createServer((request, response) => routes[request.url](request, response));
  server.on('upgrade', upgrade).listen(port).maxHeadersCount = 0;
}
