import { defineBlueprint, secretText, z } from 'torpor/blueprints';
import { asAdmin, redisUser, userSpec } from './redis-user.js';

const port = 6379;

/** An app with a Redis of its own. Each user's URL is a connection detail, and the app gets its own alone. */
export const redisApp = defineBlueprint('redis-app', {
  parameters: {
    template: z.string(),
    replicas: z.int().min(0).max(20).default(1),
    /** Beside the app's. */
    users: z.record(z.string().regex(/^[a-z][a-z0-9]{0,31}$/), z.strictObject(userSpec)).default({}),
  },
  config: {
    redisTemplate: z.string().default('redis'),
  },
  resourceTypes: [redisUser],
})
  .step('check-users', ({ parameters, report }) => {
    for (const name of ['app', 'default'])
      if (name in parameters.users) report.fatal(`The user "${name}" is built in. Choose another name.`);
  })
  .step('redis', ({ config, desired }) => {
    const admin = desired.secret('admin', ['password']);
    // It reads that password as it boots: so no golden snapshot, and a new password takes a restart.
    const settings = { port, start: 'boot' };
    return { redis: desired.role('redis', { template: config.redisTemplate, settings }).mounts(admin) };
  })
  .step('users', ({ parameters, desired, connection }, { redis }) => {
    const passwords = desired.secret('passwords', [...new Set(['app', ...Object.keys(parameters.users)])]);
    const declare = (name: string, spec: z.input<typeof redisUser.schema>) => {
      const user = redis.declare(redisUser, name, spec).waitsFor(passwords).protects(passwords);
      const url = secretText`redis://${name}:${passwords.key(name)}@${redis.host}:${port}`;
      return { user, url: connection.publish(`${name}-url`, url).waitsFor(user) };
    };
    for (const [name, spec] of Object.entries(parameters.users)) if (name !== 'app') declare(name, spec);
    return declare('app', { access: 'write' });
  })
  .step('app', ({ parameters: { template, replicas }, desired }, { redis, user, url }) => {
    desired.role('app', { template, replicas }).startsAfter(redis).receives(url).protects(user);
  })
  .step('status', ({ observed, status }, { redis }) => {
    status.set('redis', observed.isReady(redis) ? `${redis.host}:${port}` : 'starting');
  })
  .onStart('redis', async ({ member }) => {
    await asAdmin(member, ['redis-cli', '-e', 'PING']);
  });
