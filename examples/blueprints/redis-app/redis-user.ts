import { defineResourceType, type Member, type SecretText, secretKey, z } from 'torpor/blueprints';

/** Passwords go by the environment, where Torpor puts their values: this process never sees one. */
export function asAdmin(redis: Member, args: string[], env: Record<string, SecretText> = {}) {
  return redis.run(args, { env: { ...env, REDISCLI_AUTH: secretKey('admin', 'password') } });
}

export const userSpec = {
  access: z.enum(['read', 'write']).default('read'),
  keyPrefix: z
    .string()
    .regex(/^[\w:-]{0,64}$/, 'must be up to 64 letters, digits, "_", "-" and ":"')
    .default(''),
};

/** Its password is the key of its name in the stack's secret "passwords". */
export const redisUser = defineResourceType('redis-user', {
  spec: userSpec,

  async apply({ name, spec, member }) {
    const rights = ['+@connection', '+@read', ...(spec.access === 'write' ? ['+@write'] : []), '-@dangerous'];
    // "reset" first, so that nothing of an earlier spec stays.
    const rules = ['reset', 'on', `~${spec.keyPrefix}*`, ...rights];
    const script = 'exec redis-cli -e ACL SETUSER "$@" ">$PASSWORD"';
    await asAdmin(member, ['sh', '-c', script, 'sh', name, ...rules], {
      PASSWORD: secretKey('passwords', name),
    });
    await asAdmin(member, ['redis-cli', '-e', 'ACL', 'SAVE']);
  },

  async delete({ name, member }) {
    await asAdmin(member, ['redis-cli', '-e', 'ACL', 'DELUSER', name]);
    await asAdmin(member, ['redis-cli', '-e', 'ACL', 'SAVE']);
  },
});
