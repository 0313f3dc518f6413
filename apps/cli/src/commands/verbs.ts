/** The first word of `torpor VERB NOUN`. Each kind of resource says which of them it takes. */
export const verbs = {
  create: { summary: 'create a resource', example: 'create actor shop/alice --template basket' },
  get: { summary: 'show or list resources', example: 'get actors -A' },
  update: { summary: 'change a resource', example: 'update actor shop/alice --template basket-v2' },
  delete: { summary: 'delete a resource', example: 'delete actor shop/alice --any-state' },
  label: { summary: 'set or remove labels of actors', example: 'label actor shop/alice tier=gold trial-' },
  resume: { summary: 'wake an actor and keep it awake', example: 'resume actor shop/alice' },
  suspend: { summary: 'save an actor to the store and free its worker', example: 'suspend actor shop/alice' },
  pause: { summary: 'save an actor on its machine and free its worker', example: 'pause actor shop/alice' },
  revert: {
    summary: 'discard all that an actor did since it was last suspended',
    example: 'revert actor shop/alice',
  },
  restart: {
    summary: 'boot an actor afresh, with its durable directories',
    example: 'restart actor shop/alice',
  },
  describe: {
    summary: 'say why an actor is awake, asleep, waiting or crashed',
    example: 'describe actor shop/alice',
  },
  hold: {
    summary: 'block the wakes of an actor or an atespace',
    example: 'hold actor shop/alice --reason "runs amok"',
  },
  release: { summary: 'lift a hold', example: 'release actor shop/alice' },
  halt: { summary: 'stop a bulk verb or an upgrade', example: 'halt operation shop/upgrade-3f9c0d1e' },
  continue: { summary: 'go on with a halted operation', example: 'continue operation shop/upgrade-3f9c0d1e' },
  undo: {
    summary: 'rewind the actors that an upgrade moved',
    example: 'undo operation shop/upgrade-3f9c0d1e',
  },
  attach: {
    summary: 'give a user a policy, or an actor a volume',
    example: 'attach policy readwrite --user alice -a shop',
  },
  detach: {
    summary: 'take a policy from a user, or a volume from its actor',
    example: 'detach policy readwrite --user alice -a shop',
  },
  revoke: { summary: 'end a token at once', example: 'revoke token 3f9c0d1e2a4b5c6d' },
  reveal: {
    summary: "print a secret's values, which is audited",
    example: 'reveal secret shop/db --key password',
  },
  history: {
    summary: "show an actor's events and points, or the versions of a secret or config map",
    example: 'history shop/alice',
  },
  rollback: {
    summary: 'return to the values of an earlier version',
    example: 'rollback secret shop/db --to 1',
  },
  retry: { summary: 'try again to make a volume that failed', example: 'retry volume shop/scratch' },
  drain: { summary: 'give a worker no new actors', example: 'drain worker w1 --evict' },
  top: { summary: 'show workers and actors live, or how much of each worker is booked', example: 'top' },
};

export type Verb = keyof typeof verbs;
