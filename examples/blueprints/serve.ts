// Serves both blueprints. docs/writing-blueprints.md has the commands that register and use them.
//
//   BLUEPRINT_SECRETS="whsec_… whsec_…" node dist/examples/blueprints/serve.js [PORT]
import { serveBlueprints } from 'torpor/blueprints';
import { agentTeam } from './agent-team/blueprint.js';
import { redisApp } from './redis-app/blueprint.js';

const secrets = process.env.BLUEPRINT_SECRETS?.match(/\S+/g) ?? [];

serveBlueprints([agentTeam, redisApp], { secrets, port: Number(process.argv[2] ?? 8090) }).then(
  ({ url }) => console.log(`Serving ${url}/agent-team and ${url}/redis-app`),
  (error: Error) => {
    console.error(error.message);
    process.exitCode = 1;
  },
);
