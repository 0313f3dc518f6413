// A chat window: one WebSocket, however often the agent sleeps. Usage: node chat.js ATESPACE/NAME [INGRESS_URL]
const { createInterface } = require('node:readline');
const WebSocket = require('ws');

const [actor, ingress = 'http://127.0.0.1:7402'] = process.argv.slice(2);
const socket = new WebSocket(ingress, {
  headers: { 'ate-target-actor': actor, 'torpor-token': process.env.TORPOR_TOKEN },
});

socket.on('open', () =>
  createInterface({ input: process.stdin })
    .on('line', (line) => socket.send(line))
    .on('close', () => socket.close(1000)),
);
socket.on('message', (reply) => console.log(String(reply)));
socket.on('error', (error) => console.error(error.message));
socket.on('close', (code, reason) => {
  if (code !== 1000) console.error(`The connection closed: ${code} ${reason}`);
  process.exit(code === 1000 ? 0 : 1);
});
