// Stands in for a slow model API, outside Torpor. Usage: node model.js [SECONDS]
const http = require('node:http');
const { json } = require('node:stream/consumers');
const { setTimeout: delay } = require('node:timers/promises');

/** Answers each conversation once the promise that `think` gives has resolved. */
const createModel = (think) =>
  http.createServer(async (request, response) => {
    try {
      const { messages } = await json(request);
      const said = messages.filter(({ role }) => role === 'user').map(({ content }) => content);
      await think();
      response.end(
        JSON.stringify({ role: 'assistant', content: `So far you have said: ${said.join(', ')}` }),
      );
    } catch (error) {
      response.writeHead(400).end(error.message);
    }
  });

module.exports = { createModel };

if (require.main === module) {
  const seconds = Number(process.argv[2] ?? 15);
  createModel(() => delay(seconds * 1000)).listen(8088, '127.0.0.1', () =>
    console.log(`The model listens on 127.0.0.1:8088, and thinks for ${seconds} s.`),
  );
}
