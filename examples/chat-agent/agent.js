// A chat agent for one user. It uses nothing of Torpor's, and does not know that it sleeps while the model
// thinks, or while its user does.
const http = require('node:http');
const { text } = require('node:stream/consumers');
const { WebSocketServer } = require('ws');

const messages = [];

/** Gives the model's reply, and shows it in every open chat window. */
async function ask(content) {
  messages.push({ role: 'user', content });
  const reply = await complete().catch((error) => `The model did not answer: ${error.message}`);
  for (const window of windows.clients) window.send(reply);
  return reply;
}

async function complete() {
  const answer = await fetch(process.env.MODEL_URL, { method: 'POST', body: JSON.stringify({ messages }) });
  if (!answer.ok) throw new Error(await answer.text());
  const message = await answer.json();
  messages.push(message);
  return message.content;
}

const server = http.createServer(async (request, response) => {
  if (request.method !== 'POST') return response.end('ok\n');
  const content = await text(request).catch(() => undefined);
  response.end(content && `${await ask(content)}\n`);
});

const windows = new WebSocketServer({ server }).on('connection', (window) => {
  window.on('message', (content) => ask(String(content))).on('error', console.error);
});

server.listen(80);
